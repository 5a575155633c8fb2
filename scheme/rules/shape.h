#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "scheme/definition.h"
#include "scheme/rules/rules.h"

namespace fanlog {

class Filter;
class MaskKey;
struct ParentLink;

// A table as one sink keeps it. The origin and the sink each work it out from the same catalog and rules.
struct TableView {
  struct Kept {
    // This points into `definition`.
    const Column* column = nullptr;
    // The column's name on the target.
    std::string name;
    ColumnForm form = ColumnForm::Exact;
    // What the sink gets in place of the column's values. A fixed value is spelt as a cell of the column.
    std::optional<Mask> mask;
    // A local change of it is added to the source's value.
    bool is_counter = false;

    bool operator==(const Kept&) const = default;
  };

  DefinitionPtr definition;
  // The table's name on the target.
  TableName name;
  // The columns that rules keep, generated ones too, in the table's order.
  std::vector<Kept> columns;
  // The kept columns that rows have a cell for.
  std::vector<Kept> cells;
  // The key, as indexes into `cells`. It is empty if the table has none or a rule excludes part of it, and then only
  // the whole row identifies a row.
  std::vector<size_t> key;
  // This is null if every row is kept.
  std::shared_ptr<const Filter> filter;
  // With a `follow`, a row must also point to a kept parent. `filter` is then never null, though it may pass every row.
  std::shared_ptr<const ParentLink> follow;
  // Whether another of the sink's tables follows this one.
  bool is_followed = false;
  // Two views whose filters choose the same rows have the same identity, whatever the columns are called. It is empty
  // without a filter.
  std::string filter_identity;
  // Two views that mask the same cells alike have the same identity. It is empty if no cell is masked.
  std::string mask_identity;
  // Only the origin sets this, and only if a cell is masked.
  std::shared_ptr<const MaskKey> mask_key;
  // The rules need whole old rows and the source does not log them yet. No rows are sent until it does.
  bool awaits_old_rows = false;
  // Updates and deletes carry the whole old row, though the key would identify it.
  bool keeps_old_rows = false;
  // The sink's own form is not Exact, so its target declares NOT NULL, defaults and generated columns where it can.
  bool has_native_declarations = false;
  // Why the rules cannot hold for this table, with the remedy. No rows are sent while there is a reason.
  std::string problem;
  // Local changes travel back to the source. If the table holds rows, it then has a `key`.
  bool is_written = false;
  // The target must refuse local changes: by `read_only`, or because there is a `write_problem`.
  bool refuses_writes = false;
  // Why a table in `writes` cannot be written, with the remedy. Its rows still flow.
  std::string write_problem;

  const Table& table() const { return *definition->table; }
  TableId id() const { return table().id; }
  bool flows() const { return table().holds_rows && !awaits_old_rows && problem.empty(); }
  bool operator==(const TableView&) const = default;
};
using TableViewPtr = std::shared_ptr<const TableView>;
using TableViews = PersistentMap<TableId, TableViewPtr>;

// The catalog as one sink keeps it. A copy is cheap.
struct Shape {
  // The whole catalog, with the tables that the sink does not keep.
  Catalog catalog;
  // The tables that the sink keeps. A kept partitioned table brings its partitions.
  TableViews tables;
  std::map<std::string, std::string> rename_schemas;
  bool privileges = false;
  // Whether `tables` or `exclude` narrows the choice, at the origin or the sink.
  bool partial = false;

  // These two spare `project` a look at the tables that a change does not concern. The first has the kept tables by
  // their name on the target, and the second the tables that have or had the name in a `rename` rule.
  PersistentMap<std::string, std::set<TableId>> name_holders;
  std::set<TableId> rename_claimants;
  // The views of the tables that follow or are followed, as they would be without `follow`.
  std::map<TableId, TableViewPtr> unlinked;
};

// With a `previous` that was made with the same rules, this looks only at what has changed since, and a view that did
// not change keeps its pointer.
Shape project(const Catalog& catalog, const Rules& origin, const Rules& sink, const Shape* previous = nullptr);

// Sinks whose rules differ only in `where` can share the shape of `without_filters`. `with_filter` turns one of its
// views into what `project` gives for the sink's own rules, and returns the same pointer if the table has no `where`.
Rules without_filters(Rules rules);
TableViewPtr with_filter(const TableViewPtr& unfiltered, const Catalog& catalog, const Rules& sink);

// Returns a sentence for each of the sink's rules that matches no table or column of `shape`, being misspelt or early,
// or that stays with a column whose name another has taken.
std::vector<std::string> rule_warnings(const Shape& shape, const Rules& sink);

}  // namespace fanlog
