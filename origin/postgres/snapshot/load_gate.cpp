#include "origin/postgres/snapshot/load_gate.h"

#include "origin/postgres/catalog/publication.h"
#include "origin/postgres/catalog/reading.h"

namespace fanlog {

bool is_published(OriginShared& shared, pg::Connection& source, const Table& table) {
  for (const catalog::Publication::Facts& facts :
       catalog::Publication(shared.slot).examine(source, {table.source_id})) {
    if (facts.is_sent) return true;
    const std::string obstacle = catalog::obstacle_to_publishing(facts, table.name.text());
    if (!obstacle.empty()) throw Error("{}", obstacle);
  }
  shared.journal.ask_to_read(table.source_id);
  return false;
}

void require_current_definition(OriginShared& shared, pg::Connection& source, TableId table) {
  if (!shared.polls) return;
  const std::shared_ptr<const StreamScheme> scheme = shared.live.committed_scheme();
  const auto found = scheme->catalog.tables().find(table);
  if (found == scheme->catalog.tables().end()) throw Unavailable("its table was dropped");
  const Definition& definition = *found->second;
  if (catalog::is_current(source, definition, catalog::IdMap(scheme->source_ids))) return;
  shared.journal.ask_to_read(definition.table->source_id);
  throw Unavailable("{} has just been altered", definition.table->name.text());
}

}  // namespace fanlog
