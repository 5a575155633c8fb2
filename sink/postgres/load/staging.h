#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "scheme/rules/shape.h"
#include "sink/postgres/write/layout.h"

namespace fanlog::pg {

// Returns the table that users see.
Destination destination_of(const TableView& view);

// A sink's staging tables, in which a load gathers its rows while the real table stays readable. Their names are the
// whole state of a load: each says which sink, table and columns it is for. Their columns are numbered, so renames do
// not touch them.
class Staging {
 public:
  Staging(Connection& connection, const std::string& sink);

  // Returns nothing if the table is not being staged.
  std::optional<Destination> find(const TableView& view) const;

  // Replaces any staging table that `view`'s table has with an empty one.
  void create(Session& session, const TableView& view);
  void index(Session& session, const TableView& view) const;
  // Gives the real table the staged rows in place of its own, and drops the staging table.
  void move_in(Session& session, const TableView& view);
  void drop(Connection& connection, TableId table);

  // Drops the staging tables that do not fit `shape`, which might keep a type from being dropped. Returns those of
  // their tables that are still in it.
  std::set<TableId> drop_stale(Connection& connection, const Shape& shape);

 private:
  std::string name_for(const TableView& view) const;

  std::string prefix_;
  std::map<TableId, std::string> names_;
};

}  // namespace fanlog::pg
