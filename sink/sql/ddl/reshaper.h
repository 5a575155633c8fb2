#pragma once

#include <map>
#include <set>
#include <string>

#include "sink/sql/ddl/ledger.h"
#include "sink/sql/ddl/plan.h"
#include "sink/sql/ddl/schema_editor.h"
#include "sink/target/target.h"

namespace fanlog::sql {

// Plans and runs a target's DDL. A source may have thousands of tables, so it remembers the last shape and looks only
// at the tables that differ from it, which are the scope.
class Reshaper {
 public:
  // Both must outlive this object.
  Reshaper(SchemaEditor& editor, Ledger& ledger) : editor_(editor), ledger_(ledger) {}

  // Returns the tables that may have to change for `shape`.
  std::set<TableId> find_scope(const Shape& shape, const ShapeContext& context) const;
  // Does what Target::reshape promises, given the `scope` that was found for the same shape and context.
  std::set<TableId> reshape(const Shape& shape, const ShapeContext& context, const std::set<TableId>& scope);
  // These put one table, or all, into the next scope, though the shape may be the same.
  void mark_stale(TableId id) { stale_.insert(id); }
  void mark_all_stale();

 private:
  void claim_names(const Shape& shape, const std::set<TableId>& scope);
  TargetFacts gather_facts(const Shape& shape, const std::set<TableId>& scope);
  bool run(const Step& step, const TableView* view, const ShapeContext& context);

  SchemaEditor& editor_;
  Ledger& ledger_;
  Shape shaped_;
  std::set<TableId> loading_;
  std::set<TableId> stale_;
  bool is_all_stale_ = true;
  // The tables of `shaped_`, by their folded names on the target.
  std::map<std::string, TableId> claims_;
};

// Removes the sink's views, staging tables and own indexes, and leaves its tables to their users.
void dismantle(SchemaEditor& editor, Ledger& ledger);

}  // namespace fanlog::sql
