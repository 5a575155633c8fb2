#pragma once

#include <string>
#include <vector>

#include "scheme/definition.h"
#include "scheme/rules/rules.h"

namespace fanlog {

// A table with its partitioned ancestors, and the names that they and their columns have had: all that decides which
// rules hold for it. It points into the catalog.
class Lineage {
 public:
  struct Match {
    // The rule's key.
    const std::string* name = nullptr;
    const TableRule* rule = nullptr;
    // The table or ancestor that has had the name.
    const Table* owner = nullptr;
  };

  Lineage(const Catalog& catalog, const Table& table);

  const Table& table() const { return *tables_.front(); }
  // Whether `tables` and `exclude` keep the table.
  bool is_kept(const Rules& rules) const;
  // Whether one of the patterns matches a name that the table or an ancestor has had.
  bool is_named_by(const std::vector<std::string>& patterns) const;
  // The table rules that hold, from the root's oldest name to the table's present one.
  std::vector<Match> matches(const Rules& rules) const;

  // Whether a column of the table, or its counterpart in an ancestor, has ever had `name`.
  bool has_had(const Column& column, const std::string& name) const;
  // Whether that is so of any of its columns.
  bool has_column(const std::string& name) const;
  // The table's column that had `name` first, as `owner` knows it. See `first_holder_in`.
  const Column* first_holder(const Table& owner, const std::string& name) const;

 private:
  // The table, then its parent, and so on.
  std::vector<const Table*> tables_;
};

// Returns the column that had `name` first, or null. Throws an Error if the columns' histories do not tell.
const Column* first_holder_in(const Table& table, const std::string& name);

// Returns every name that the table has had as "schema.name", oldest first.
std::vector<std::string> names_of(const Table& table);

}  // namespace fanlog
