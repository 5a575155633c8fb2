#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "origin/postgres/catalog/id_map.h"
#include "scheme/definition.h"
#include "support/postgres/connection.h"

// Some DDL reaches the log as nothing but a new relation message before the table's next row: all DDL where there are
// no event triggers, and DROP INDEX CONCURRENTLY, whose event comes after the index has stopped refusing duplicates.
// A sink must not meet that row with the former definition.
//
// The catalog can only be read as it is now, which may be several statements later. But a column's number and a
// constraint's oid are never used again, so whatever is in both the stream's definition and the present one was there
// all along. The row gets a definition of just that, with the columns of the relation message. Where more than one
// history could have led there, the table is stale, and is loaded again.
namespace fanlog::pg_source::catalog {

// What a relation message says.
struct RowShape {
  struct Field {
    std::string name;
    uint32_t type = 0;
    int32_t modifier = 0;
  };

  std::vector<Field> fields;
  bool logs_old_rows = false;
};

struct Foresight {
  // These go into the stream before the row.
  std::vector<Definition> defined;
  // A target can use an enum's new label only in a later transaction than the one that adds it.
  bool adds_labels = false;
  // If this is not empty, the table must be marked stale instead, for this reason.
  std::string why_stale;
  // The stream's keys that were compared with the present.
  std::vector<std::string> keys;
};

class LookAhead {
 public:
  // `transaction` is the row's.
  LookAhead(pg::Connection& source, const Catalog& known, const IdMap& ids, TransactionId transaction)
      : source_(source), known_(known), ids_(ids), transaction_(transaction) {}

  // Looks for any change of the table, as a source without event triggers needs.
  Foresight at_everything(const Definition& table, const RowShape& shape, const std::string& publication) const;

  // Looks for the one change of which event triggers tell too late. Only a table that `has_droppable_unique_index`
  // needs it.
  Foresight at_unique_indexes(const Definition& table) const;

 private:
  pg::Connection& source_;
  const Catalog& known_;
  const IdMap& ids_;
  TransactionId transaction_;
};

bool has_droppable_unique_index(const Definition& table);

// Whether the table's rows depend on types or functions that can change, for which the source sends no relation
// message.
bool uses_own_types(const Definition& table, const RowShape& shape);
// Returns a text that changes whenever one of those types or functions does.
std::string type_stamp(pg::Connection& source, uint32_t table, const RowShape& shape);

}  // namespace fanlog::pg_source::catalog
