#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "sink/sql/ddl/ledger.h"
#include "sink/sql/ddl/plan.h"
#include "sink/sql/ddl/schema_editor.h"
#include "sink/target/target.h"

namespace fanlog::sql {

// Carries out the steps of a plan, and notes them in the ledger.
class StepRunner {
 public:
  virtual ~StepRunner() = default;

  // These three are as in SchemaEditor.
  virtual const Dialect& dialect() const = 0;
  virtual const std::string& place() const = 0;
  virtual std::map<std::string, std::string> find_objects(const std::vector<std::string>& names) = 0;

  // Returns whether the step leaves rows that only a load can make right. `view` is null if the table has left the
  // shape.
  virtual bool run(const Step& step, const TableView* view, const ShapeContext& context) = 0;
};

// Plans and runs a target's DDL. A source may have thousands of tables, so it remembers the last shape and looks only
// at the tables that differ from it, which are the scope.
class Reshaper {
 public:
  // The arguments must outlive this object. With an editor, TableBuilder runs the steps.
  Reshaper(SchemaEditor& editor, Ledger& ledger);
  Reshaper(StepRunner& runner, Ledger& ledger) : runner_(runner), ledger_(ledger) {}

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

  std::unique_ptr<StepRunner> own_runner_;
  StepRunner& runner_;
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
