#pragma once

#include <functional>

#include "origin/follow/selector.h"

namespace fanlog {

// Takes each change of a table that follows or is followed: keeps the indexes up to date, routes the row to the views
// that follow, and moves the rows beneath it in and out of them.
//
// After every single change, each view has exactly the rows of its join over the tables as they then are. So nothing
// depends on the order of a transaction's changes, nor on the foreign key being valid: a child whose parent is yet to
// come is stored, and goes out with the parent.
class Cascade {
 public:
  struct Outlets {
    std::function<TableRouter&(TableId)> router;
    // It is called between batches of rows beneath a parent, of which there may be any number. It may wait or throw.
    std::function<void()> pace;
  };

  // `views` are those that get rows, and `indexes` has ready ones for them all. `journals` has the number of the next
  // entry for each index whose changes go into its journal, and must outlive this.
  Cascade(FollowIndexes indexes, const std::vector<TableViewPtr>& views, std::map<IndexId, uint64_t>& journals,
          StoreEditor& store, Outlets outlets);

  // `before` and `after` are as for `TableRouter::route`. Throws an Error if they are not whole rows.
  void change(TableId table, TransactionId transaction, Operation operation, std::span<const Cell> before,
              std::span<const Cell> after, RouteOutput& out);

 private:
  struct TableNode;

  // Leads from a table to one that follows it.
  struct Edge {
    std::vector<Field> parent_key;
    TableNode* child = nullptr;
    IndexRows* children = nullptr;
    Dependants dependants;
  };

  struct Kept {
    IndexRows* rows = nullptr;
    // Null if it has no journal.
    uint64_t* next_journal_entry = nullptr;
  };

  struct TableNode {
    TableRouter* router = nullptr;
    Selections views;
    Selector* selector = nullptr;
    std::vector<Kept> indexes;
    bool has_parent_index = false;
    // They are filed under the index of the children, and the first column of the parent's key.
    std::map<std::pair<IndexId, ColumnId>, Edge> edges;
  };

  void add_view(const TableViewPtr& view);
  void update_index(const Kept& kept, TransactionId transaction, std::span<const Cell> before,
                    std::span<const Cell> after);
  void move_beneath(TableNode& table, std::span<const Cell> before, std::span<const Cell> after, RouteOutput& out);
  void move_family(Edge& edge, const std::string& key, std::span<const SelectionId> parents, Operation operation,
                   RouteOutput& out);

  const FollowIndexes indexes_;
  StoreEditor& store_;
  const Outlets outlets_;
  Selectors selectors_{indexes_};
  std::map<IndexId, IndexRows> rows_;
  std::map<TableId, TableNode> tables_;
  // It counts the changes of parents.
  uint64_t version_ = 0;

  // These belong to the change at hand.
  std::vector<SelectionId> held_;
  std::vector<SelectionId> holding_;
  IndexEntry old_entry_;
  IndexEntry new_entry_;
};

}  // namespace fanlog
