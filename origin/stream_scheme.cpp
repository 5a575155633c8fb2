#include "origin/stream_scheme.h"

#include "topology/document.h"

namespace fanlog {

bool StreamScheme::is_changed_by(const Event& event) {
  return std::holds_alternative<EpochStart>(event) || std::holds_alternative<Activation>(event) ||
         std::holds_alternative<SchemeChange>(event);
}

void StreamScheme::apply(const Event& event) {
  if (const auto* start = std::get_if<EpochStart>(&event)) {
    source_identity = start->source_identity;
    source_ids = start->source_ids;
  } else if (const auto* activation = std::get_if<Activation>(&event)) {
    document = activation->document;
    topology = read_document(document);
  } else if (const auto* scheme = std::get_if<SchemeChange>(&event)) {
    catalog.apply(scheme->change);
    if (scheme->ends_doubt) doubted.clear();
    doubted.insert(scheme->doubted.begin(), scheme->doubted.end());
    in_doubt = (in_doubt && !scheme->ends_doubt) || scheme->raises_doubt;
  }
}

std::vector<Event> StreamScheme::as_events() const {
  return {EpochStart{.source_identity = source_identity, .source_ids = source_ids}, Activation{document},
          SchemeChange{.change = catalog.restate(),
                       .doubted = {doubted.begin(), doubted.end()},
                       .ends_doubt = true,
                       .raises_doubt = in_doubt}};
}

SchemeChange StreamScheme::doubt_all() const {
  SchemeChange result{.raises_doubt = true};
  for (const auto& [id, definition] : catalog.tables()) result.doubted.push_back(id);
  result.change.rewritten = result.doubted;
  return result;
}

SchemeChange StreamScheme::change_for(CatalogChange reported) const {
  SchemeChange result{.ends_doubt = reported.whole && in_doubt};
  const bool whole = reported.whole;
  result.change = catalog.refine(std::move(reported));
  if (!whole) return result;

  if (doubted.contains(kUnknownTables)) {
    Catalog present = catalog;
    present.apply(result.change);
    result.change = present.restate();
    for (const auto& entry : present.tables()) result.change.rewritten.push_back(entry.first);
    return result;
  }
  // No event told of these differences, so nobody knows what they did to the rows.
  std::set<TableId> suspects = doubted;
  for (const Definition& definition : result.change.defined) {
    const Table* old = definition.table ? catalog.table(definition.table->id) : nullptr;
    if (old != nullptr && old->columns != definition.table->columns) suspects.insert(old->id);
  }
  result.change.rewritten.insert(result.change.rewritten.end(), suspects.begin(), suspects.end());
  return result;
}

}  // namespace fanlog
