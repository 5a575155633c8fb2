#pragma once

#include "origin/follow/cascade.h"
#include "origin/follow/follow_view.h"
#include "origin/follow/lane_store.h"

namespace fanlog {

// How far an index that has been read from the source has caught up with its journal.
struct IndexCatchUp {
  IndexId index = 0;
  // The first snapshot of the read.
  Snapshot snapshot;
  uint64_t next_entry = 0;
  // Where the journal ended at the last step.
  std::optional<uint64_t> last_end;
};

// Keeps the indexes that the sinks' `follow` rules need, as of the live lane's end, and takes part in its transactions.
// It belongs to the capture thread. Without such rules it touches no file.
//
// Whenever it cannot vouch for an index, it drops it and begins a new one. Every view that needs that index then waits,
// and its sinks are told in the same transaction to load the table again, so that no copy looks current meanwhile.
class Follower {
 public:
  // The tables that some sinks must load again.
  using Reloads = std::map<Audience, TableReload>;

  Follower(std::filesystem::path folder, FollowView& view, Troubles& troubles, Cascade::Outlets outlets);
  ~Follower();

  // Call one of these before the lane gets a frame: the first if it goes on at `next_frame` under `scheme`, and the
  // second if it begins or forks.
  void recover(FrameNumber next_frame, const StreamScheme& scheme);
  void start_over();
  // Ends the waits for room on the disk.
  void set_stop(std::stop_token stop) { store_.set_stop(std::move(stop)); }

  // Whether `take_scheme` has anything to do.
  bool is_concerned_by(const StreamScheme& scheme) const;
  // Call it at the start, and after each event that changes the scheme. The reloads must go into the same transaction.
  Reloads take_scheme(const StreamScheme& scheme, Routing::Views following, const std::vector<TableId>& rewritten);
  // Call it when the routers end their lives.
  void forget_routers() { cascade_.reset(); }
  // Whether the table's changes must go to `change`.
  bool observes(TableId table) const;
  void change(TableId table, TransactionId transaction, Operation operation, std::span<const Cell> before,
              std::span<const Cell> after, RouteOutput& out);

  // Whether `settle` has anything to do.
  bool is_unsettled() const { return may_wake_ || (cascade_ && cascade_->has_deferred_parents()); }
  // Sends the rows beneath the parents that have had to wait. Call it before a commit, and before an event that changes
  // the scheme.
  void settle(RouteOutput& out);

  // See LaneStoreEditor for these four.
  void commit(FrameNumber frame);
  void abort();
  void sync_commits() { store_.sync_commits(); }
  void forget_before(FrameNumber frame);

  // The rest is for the actions of markers, between two transactions. Those that change anything need a `commit`.

  FollowSnapshot snapshot(SourcePosition anchor);
  // Applies a bounded part of the journal. Returns true when the index is ready, or no longer wanted.
  bool catch_up(IndexCatchUp& progress);
  // Has a ready index keep a journal for as long as the result lives, which is the number of its first new entry.
  std::shared_ptr<const uint64_t> keep_journal(IndexId index);
  // Replaces an index that is known to be wrong.
  Reloads rebuild(IndexId index);

 private:
  struct Retired {
    FrameNumber frame;
    KeyRange keys;
  };

  void share_store();
  void read_indexes();
  FollowIndex make_index(const IndexSpec& spec, DefinitionPtr definition);
  Reloads move_to(FollowState next);
  Cascade& cascade();
  void truncate(TableId table);
  void end_unwanted_journals();
  void discard(KeyRange keys);

  FollowView& view_;
  const Cascade::Outlets outlets_;
  LaneStore store_;
  IndexId next_index_ = 1;
  // It includes the open transaction's changes, as the view's does not.
  std::shared_ptr<const FollowState> state_;
  bool is_state_uncommitted_ = false;
  bool may_wake_ = false;
  // The indexes that the open transaction has dropped.
  std::vector<IndexId> dropped_;
  // What a crash may still bring back.
  std::deque<Retired> retired_;

  // The number of the next entry in each journal that is being written, and who needs that of a ready index.
  std::map<IndexId, uint64_t> journals_;
  std::multimap<IndexId, std::weak_ptr<const uint64_t>> journal_readers_;
  // A journal that begins again goes on beyond the entries that may still be garbage.
  uint64_t first_free_entry_ = 0;
  std::optional<Cascade> cascade_;
};

}  // namespace fanlog
