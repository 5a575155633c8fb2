#pragma once

#include <map>
#include <set>
#include <string>

#include "sink/sqlite/database.h"
#include "sink/sqlite/ledger.h"
#include "sink/target/target.h"

namespace fanlog::sqlite {

// The DDL of a SQLite target. It remembers the last shape, and looks only at the tables that differ from it.
class Reshaper {
 public:
  Reshaper(Database& database, Ledger& ledger) : database_(database), ledger_(ledger) {}

  // The tables that may have to change for `shape`.
  std::set<TableId> find_scope(const Shape& shape, const ShapeContext& context) const;
  // As in Target, with the `scope` that was found for the same shape and context.
  std::set<TableId> reshape(const Shape& shape, const ShapeContext& context, const std::set<TableId>& scope);
  // These put one table, or all, into the next scope, though the shape may be the same.
  void doubt(TableId id) { stale_.insert(id); }
  void mark_all_stale();

 private:
  void claim_names(const Shape& shape, const std::set<TableId>& scope);

  Database& database_;
  Ledger& ledger_;
  Shape shaped_;
  std::set<TableId> loading_;
  std::set<TableId> stale_;
  bool is_all_stale_ = true;
  // The tables of `shaped_`, by their folded names in the file.
  std::map<std::string, TableId> claims_;
};

// Removes the sink's own objects, and leaves its tables to their users.
void dismantle(Database& database, Ledger& ledger);

}  // namespace fanlog::sqlite
