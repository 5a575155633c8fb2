#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "scheme/rules/shape.h"
#include "sink/sql/ddl/ledger.h"

// Works out how to get from the tables that a sink has built to those of a shape, without touching the database.
//
// One transaction of the source can swap two tables' names, or drop a table and give its name to another, and the sink
// sees only the outcome. So tables are matched by id, and every name is freed before any is taken: first come the
// drops, then the renames, and last the creates. A table whose name another is to get steps aside in between.
namespace fanlog::sql {

struct Step {
  enum class Action {

    // The source has dropped the table, or a view is no longer the one that is wanted.
    Drop,
    // The rules no longer choose the table. It stays, and is left to its users.
    Release,
    // Only the ledger changes: a released table will not be the sink's again.
    Forget,
    Rename,
    Create,
    // A table of the wanted name is there, and is not in the ledger.
    Adopt,
    // The table is there, and follows its view's columns, key and indexes.
    Follow,
    CreateView,
  };

  Action action = Action::Follow;
  TableId table = 0;
  // The new name for Rename, and the query for CreateView.
  std::string text;
  // The sink had built the table, but a user has dropped it or another sink has taken it, so its rows are gone.
  bool has_lost_rows = false;
};

// All that a plan needs to know of the target. The maps of names go by folded name.
struct TargetFacts {
  const Dialect& dialect;
  // These name the database and the sink in messages.
  std::string place;
  std::string sink;
  const std::map<TableId, Built>& built;
  // The table that is to have each name, for all tables of the shape.
  const std::map<std::string, TableId>& claims;
  // What holds each name that a table of the scope has or is to have. See SchemaEditor::find_objects.
  std::map<std::string, std::string> objects;
  // The sink that owns each table of the other sinks.
  std::map<std::string, std::string> others;
};

// Returns the steps, in order, that bring the tables in `scope` to `shape`. Throws an Error if a name cannot be had.
std::vector<Step> plan_tables(TargetFacts target, const Shape& shape, const std::set<TableId>& scope);

}  // namespace fanlog::sql
