#pragma once

#include <functional>

#include "origin/follow/selector.h"
#include "origin/stream/routing.h"

namespace fanlog {

// Takes each change of a table that follows or is followed: keeps the indexes up to date, routes the row to the views
// that follow, and moves the rows beneath it in and out of them.
//
// After every single change, each view has exactly the rows of its join over the indexes as they then are. So nothing
// depends on the order of a transaction's changes, nor on the foreign key being valid: a child whose parent is yet to
// come is stored, and goes out with the parent.
//
// A parent that takes a key to which rows point already is deferred: it enters its indexes only at the transaction's
// end. Those rows may still be another parent's, as when a statement renumbers parents and its cascade is yet to run,
// and they must not pass through the sinks of this one.
class Cascade {
 public:
  struct Outlets {
    std::function<TableRouter&(TableId)> router;
    // It is called between batches of rows beneath a parent, of which there may be any number. It may wait or throw.
    std::function<void()> pace;
  };

  // `views` are those that get rows, and `indexes` has ready ones for them all. `journals` has the number of the next
  // entry for each index whose changes go into its journal, and must outlive this.
  Cascade(FollowIndexes indexes, const Routing::Views& views, std::map<IndexId, uint64_t>& journals, StoreEditor& store,
          Outlets outlets);

  // `before` and `after` are as for `TableRouter::route`. Throws an Error if they are not whole rows.
  void change(TableId table, TransactionId transaction, Operation operation, std::span<const Cell> before,
              std::span<const Cell> after, RouteOutput& out);

  bool has_deferred_parents() const { return deferring_.has_value(); }
  // Call it before the transaction commits, and before this object is replaced.
  void admit_deferred_parents(RouteOutput& out);
  // Sends the rows beneath a table whose rows have counted as absent so far.
  void admit_all_parents(TableId table, RouteOutput& out);

 private:
  using Cells = std::span<const Cell>;
  struct TableNode;

  struct KeptIndex {
    IndexRows* rows = nullptr;
    // Null if it has no journal.
    uint64_t* next_journal_entry = nullptr;
  };

  // Leads from a key to a table that follows it.
  struct Edge {
    TableNode* child = nullptr;
    IndexRows* children = nullptr;
    Dependants dependants;
    // The parent's views that have dependants here, by the index that has the columns which they read.
    std::map<IndexId, Selections> parent_views;
  };

  // A unique key of a table, to which foreign keys point.
  struct ParentKey {
    // Its place in `keys_`.
    uint32_t number = 0;
    TableNode* table = nullptr;
    std::vector<KeptIndex> indexes;
    // They are filed under the index of the children.
    std::map<IndexId, Edge> edges;

    const std::vector<Field>& fields() const { return indexes.front().rows->key(); }
  };

  struct TableNode {
    TableRouter* router = nullptr;
    Selections views;
    Selector* selector = nullptr;
    std::vector<KeptIndex> child_indexes;
    std::map<std::vector<std::pair<ColumnId, Reading>>, ParentKey> keys;
  };

  void add_view(const TableViewPtr& view);
  void update_index(const KeptIndex& kept, Cells before, Cells after);
  void change_parent(ParentKey& key, Cells before, Cells after, RouteOutput& out);
  bool has_children(ParentKey& key, std::string_view value);
  std::string deferred_key(const ParentKey& key, std::string_view value) const;
  bool find_deferred(const ParentKey& key, std::string_view value, std::string& row);
  void move_families(ParentKey& key, std::string_view value, std::span<const SelectionId> parents, Operation operation,
                     RouteOutput& out);
  void move_family(Edge& edge, std::string_view value, std::span<const SelectionId> parents, Operation operation,
                   RouteOutput& out);

  const FollowIndexes indexes_;
  StoreEditor& store_;
  const Outlets outlets_;
  Selectors selectors_{indexes_};
  std::map<IndexId, IndexRows> rows_;
  std::map<TableId, TableNode> tables_;
  std::vector<ParentKey*> keys_;
  // It counts the changes of parents.
  uint64_t version_ = 0;
  TransactionId transaction_ = 0;
  // If the transaction has deferred any parent, this is what their keys in the store begin with.
  std::optional<std::string> deferring_;

  // These belong to the change at hand.
  std::vector<SelectionId> held_;
  std::vector<SelectionId> holding_;
  std::string old_value_;
  std::string new_value_;
  IndexEntry old_entry_;
  IndexEntry new_entry_;
};

}  // namespace fanlog
