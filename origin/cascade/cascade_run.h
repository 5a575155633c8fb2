#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "origin/cascade/child_rows.h"

namespace fanlog {

// Does to the indexes of one state what each change does to the source's tables, with all that follows from it.
class CascadeRun {
 public:
  using Cells = std::span<const Cell>;

  struct Outlets {
    // It gets each change that a foreign key made.
    std::function<void(TableId, Operation, const std::vector<Cell>&, const std::vector<Cell>&)> route;
    // It gets the entries for the journal of an index that is being read.
    std::function<void(const ChildIndex&, std::string_view)> journal;
    // It is called between batches of rows beneath a parent, of which there may be any number. It may wait or throw.
    std::function<void()> pace;
  };

  // What could not be followed.
  struct Losses {
    // The tables that have changed in ways that the stream lacks, each with the reason.
    std::map<TableId, std::string> tables;
    // The tables whose indexes are wrong.
    std::set<TableId> indexes;

    bool empty() const { return tables.empty() && indexes.empty(); }
  };

  CascadeRun(std::shared_ptr<const CascadeState> state, StoreEditor& store, Outlets outlets)
      : state_(std::move(state)), store_(store), outlets_(std::move(outlets)) {}

  // Takes a change that the source logged, and that has been routed.
  void change(TableId table, Operation operation, Cells before, Cells after, bool cascades);
  // The table may have lost or changed any rows.
  void lose(TableId table, const std::string& reason);
  // Applies an entry of the journal of the table's index.
  void replay(TableId table, std::string_view entry);

  Losses take_losses();

 private:
  // What a parent's change does to one family: `pattern` has the family's values, and `values` the new ones.
  struct Action {
    size_t reference = 0;
    Operation operation = Operation::Delete;
    std::vector<Cell> pattern;
    std::vector<Cell> values;
  };

  ChildRows& rows_of(TableId table);
  bool is_usable(TableId table) const;
  void keep(const ChildIndex& index, Operation operation, Cells before, Cells after, ChildRows::Found& old);
  void follow_links(TableId parent, Operation operation, Cells before, Cells after);
  void follow_link(const CascadeLink& link, Operation operation, Cells before, Cells after);
  void act(TableId child, const Action& action);
  void act_on_row(TableId child, const Action& action, const ChildRows::Found& row);
  void lose_beneath(TableId parent, Operation operation, const std::vector<size_t>& cells, const std::string& reason);
  void lose(const CascadeLink& link, Operation operation, const std::string& reason);

  const std::shared_ptr<const CascadeState> state_;
  StoreEditor& store_;
  const Outlets outlets_;
  std::map<TableId, ChildRows> rows_;
  Losses losses_;
  // The links that have been given up since the losses were taken, for each kind of change.
  std::set<std::pair<const CascadeLink*, Operation>> lost_links_;
  // While a journal is replayed, only its own table changes, and nothing is routed.
  TableId replayed_ = 0;
  int depth_ = 0;
};

}  // namespace fanlog
