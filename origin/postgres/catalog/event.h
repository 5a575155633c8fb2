#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "origin/postgres/catalog/id_map.h"
#include "scheme/definition.h"

// Event triggers insert an event, inside the DDL's own transaction, into the table fanlog.scheme_event. Only Fanlog's
// functions can write it, and its one column is text.
namespace fanlog::pg_source::catalog {

constexpr std::string_view kEventSchema = "fanlog";
constexpr std::string_view kEventTable = "scheme_event";

struct Event {
  // A table's and a column's `source_id` is its oid or attnum, and so is its `id` until a promotion.
  CatalogChange change;
  // The trigger could not describe what a statement did, and this is why.
  std::string failure;
  // Other definitions may be behind, as after GRANT or overlapping DDL transactions. The catalog must be read soon.
  bool outdated = false;
  // Tables whose rows may no longer fit their definitions, until the catalog has been read.
  std::vector<TableId> stale;
  // Tables of which the origin's publication may have missed rows. They are among the `rewritten`.
  std::vector<TableId> unpublished;
  // Every key that the event tells of, also if it was passed over.
  std::vector<std::string> keys;
};

struct EventPlace {
  // This names the origin's own publication.
  std::string publication;
  uint64_t commit_lsn = 0;
};

// A rewrite is an event of its own, just before the one with the table's new definition.
//
// `known` is the catalog that the earlier events made. With it, a definition that was read before another
// transaction's newer one committed is left out, and a new enum label leaves `text_form` alone.
Event parse_event(std::string_view text, const Catalog& known = {}, const IdMap& ids = {},
                  const EventPlace& place = {});

// Returns the position of the last commit that gave some of the table's stored values another text, or 0. A
// transaction that wrote before it and commits after it has rows in the former spelling.
uint64_t text_changed_at(const Definition& definition);

// Whether the table was last described by an origin without event triggers.
bool was_polled(const Definition& definition);

}  // namespace fanlog::pg_source::catalog
