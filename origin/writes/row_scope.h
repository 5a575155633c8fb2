#pragma once

#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "origin/writes/row_cache.h"
#include "scheme/rules/follow.h"

namespace fanlog {

// Rows by their table and their packed key.
using RowNames = std::set<std::pair<TableId, std::string>>;

// Tells whether a sink's `where` and `follow` keep a row. Parents are looked up in the source and not in the origin's
// own rows for `follow`, which lack what capture has yet to read and what this very transaction has written.
class RowScope {
 public:
  struct Question {
    const TableView* view = nullptr;
    std::vector<Cell> cells;
  };

  RowScope(WriteRights& rights, RowCache& rows) : rights_(rights), rows_(rows) {}

  // Has the cache read the cells that the view's rules need, of its own table and of those above it.
  void want_cells(const TableView& view);
  // Reads the parents of these rows with a statement for each level, so that `keeps` needs none.
  void fetch_parents(std::vector<Question> questions);
  // It is Unknown if a cell or a parent is missing. A missing parent counts as kept if it is among `removed`.
  Truth keeps(const TableView& view, std::span<const Cell> cells, const RowNames* removed = nullptr);

 private:
  void want_cells(const CellMap& table, const Predicate& condition);
  // Null unless the foreign key points to the parent's key.
  CachedRow* parent_row(const ParentLink& link, const ParentLink::Parent& parent, std::span<const Cell> cells);
  std::vector<Cell> parent_by_other_columns(const ParentLink& link, const ParentLink::Parent& parent,
                                            std::span<const Cell> cells);

  WriteRights& rights_;
  RowCache& rows_;
  Filter::Scratch scratch_;
};

}  // namespace fanlog
