#pragma once

#include <deque>
#include <filesystem>

#include "origin/cascade/cascade_run.h"
#include "origin/cascade/cascade_view.h"
#include "origin/follow/lane_store.h"
#include "origin/stream/routing.h"

namespace fanlog {

class LiveWriter;

// How far an index that has been read from the source has caught up with its journal.
struct CascadeCatchUp {
  TableId table = 0;
  IndexId index = 0;
  // The read saw exactly these transactions.
  Snapshot snapshot;
  uint64_t next_entry = 0;
  // Where the journal ended at the last step.
  std::optional<uint64_t> last_end;
};

// Keeps the indexes for cascades as of the live lane's end, and takes part in its transactions. It belongs to the
// capture thread. It touches no file for a source whose log has all rows.
//
// Whenever a cascade may have run that it cannot work out, it tells the sinks in the same transaction to load the
// tables beneath again, so that no copy looks current meanwhile.
class CascadeTracker {
 public:
  // `pace` is as in `CascadeRun::Outlets`.
  CascadeTracker(LiveWriter& live, const std::filesystem::path& folder, CascadeView& view, Troubles& troubles,
                 std::function<void()> pace);
  ~CascadeTracker();

  // These are for a connector, within an open transaction.

  // Whether the table's changes must go to `route`.
  bool concerns(TableId table) const;
  // Routes a change, and then those that foreign keys made of it if it `cascades`. It may put an event.
  void route(TableId table, Operation operation, const std::vector<Cell>& before, const std::vector<Cell>& after,
             bool cascades);
  void truncate(TableId table);
  // A foreign key may have changed rows of the table, and its parent's change is not known. It may put an event.
  void miss(TableId table, const std::string& reason);

  // These are for the actions of markers, between two transactions.

  // Has the table's changes go into the journal of a new index, and returns that, or nothing if none is wanted.
  std::optional<ChildIndex> begin_reading(TableId table);
  // Applies a bounded part of the journal. Returns true when the index is ready, or no longer wanted.
  bool catch_up(CascadeCatchUp& progress);

  // The rest is for the LiveWriter, and is like that of Follower.

  void recover(FrameNumber next_frame);
  void start_over();
  void set_stop(std::stop_token stop) { store_.set_stop(std::move(stop)); }
  bool is_concerned_by(const Catalog& catalog);
  void take_scheme(const Catalog& catalog, const Routing& routing, const CatalogChange& change);
  // An audit has found differences, so the table may have been written behind the log's back.
  void distrust(TableId table);
  void commit(FrameNumber frame);
  void abort();
  void sync_commits() { store_.sync_commits(); }
  void forget_before(FrameNumber frame);

 private:
  struct Retired {
    FrameNumber frame;
    KeyRange keys;
  };

  void read_indexes();
  CascadeRun& run();
  void add_to_journal(const ChildIndex& index, std::string_view entry);
  void renew(ChildIndex& index, ChildIndex::Stage stage);
  void move_to(CascadeState next);
  void commit_alone(CascadeState next);
  void announce_losses();

  LiveWriter& live_;
  CascadeView& view_;
  const std::function<void()> pace_;
  LaneStore store_;
  // The tables of `catalog_` that have cascading keys.
  Catalog catalog_;
  std::set<TableId> children_;

  // It includes the open transaction's changes, as the view's does not.
  std::shared_ptr<const CascadeState> state_;
  std::optional<CascadeRun> run_;
  IndexId next_index_ = 1;
  // The entries of all journals are numbered together.
  uint64_t next_entry_ = 0;
  bool is_announcing_ = false;
  // The indexes that the open transaction has dropped, and what a crash may still bring back.
  std::vector<IndexId> dropped_;
  std::deque<Retired> retired_;
};

}  // namespace fanlog
