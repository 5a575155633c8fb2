#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "scheme/definition.h"
#include "scheme/rules/rules.h"

namespace fanlog {

class Filter;

// A table as one sink keeps it. The origin and the sink each work it out from the same catalog and rules.
struct TableView {
  struct Kept {
    // Points into `definition`.
    const Column* column = nullptr;
    // On the target.
    std::string name;
  };

  DefinitionPtr definition;
  // On the target.
  TableName name;
  // The columns that rules keep, generated ones too, in the table's order.
  std::vector<Kept> columns;
  // Those of `columns` that rows have a cell for.
  std::vector<Kept> cells;
  // Indexes into `cells`. Empty: only the whole row identifies a row. So it is when a rule excludes part of the key.
  std::vector<size_t> key;
  // Null if every row is kept.
  std::shared_ptr<const Filter> filter;
  // Equal for two views whose filters choose the same rows, whatever the columns are called. Empty without a filter.
  std::string filter_identity;
  // The rules need whole old rows and the source does not log them yet. No rows are sent until it does.
  bool awaits_old_rows = false;
  // Updates and deletes carry the whole old row, though the key would identify it.
  bool keeps_old_rows = false;
  // Why the rules cannot hold for this table, with the remedy. No rows are sent while there is a reason.
  std::string problem;

  const Table& table() const { return *definition->table; }
  TableId id() const { return table().id; }
  bool flows() const { return table().holds_rows && !awaits_old_rows && problem.empty(); }
};
using TableViewPtr = std::shared_ptr<const TableView>;
using TableViews = PersistentMap<TableId, TableViewPtr>;

// The catalog as one sink keeps it. A copy is cheap.
struct Shape {
  // All of it, also the tables that the sink does not keep.
  Catalog catalog;
  // The tables that it keeps. A kept partitioned table brings its partitions.
  TableViews tables;
  std::map<std::string, std::string> rename_schemas;
  bool privileges = false;
  // Whether `tables` or `exclude` narrows the choice, at the origin or the sink.
  bool partial = false;

  // These two spare `project` a look at the tables that a change does not concern. The first has the kept tables by
  // their name on the target, and the second the tables that have or had the name in a `rename` rule.
  PersistentMap<std::string, std::set<TableId>> name_holders;
  std::set<TableId> rename_claimants;
};

// With a `previous` that was made with the same rules, this looks only at what has changed since, and a view that did
// not change keeps its pointer.
Shape project(const Catalog& catalog, const Rules& origin, const Rules& sink, const Shape* previous = nullptr);

// A sentence for each of the sink's rules that matches no table or column of `shape`, being misspelt or early, or that
// stays with a column whose name another has taken.
std::vector<std::string> rule_warnings(const Shape& shape, const Rules& sink);

}  // namespace fanlog
