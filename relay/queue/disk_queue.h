#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>

#include "relay/queue/lane_set.h"
#include "relay/queue/note_store.h"
#include "relay/queue/queue_options.h"
#include "relay/queue/queue_room.h"
#include "relay/queue/stream_queue.h"
#include "relay/queue/trimmer.h"

namespace fanlog {

// A stream's queue in one folder. It owns the parts, and does itself what must be ordered between them: taking frames,
// syncing them, and starting over. The hazard is a role that deletes the lanes while the links store a frame that they
// fetched for the old ones. So each frame from a parent names the generation of the intake that it was fetched for.
//
// It starts no thread: its owner calls `sync_live` and `tidy` when the hooks ask. Safe to call from any thread.
class DiskQueue final : public StreamQueue {
 public:
  using Options = QueueOptions;

  enum class Receipt { Taken, Outdated, DoesNotFollow, DiskIsFull };

  // The writes that the disk has refused for lack of room.
  struct Refusals {
    uint64_t count = 0;
    // Empty once a later write has succeeded.
    std::string latest;
  };

  // Makes or recovers the folder. Throws an Error with the remedy if it is damaged.
  DiskQueue(FileSystem& disk, const FileSystem::Path& folder, Options options);

  StreamSignals& signals() const override { return signals_; }
  std::vector<LaneId> side_lanes() const override { return lanes_.side_lanes(); }
  std::optional<LaneState> state(LaneId lane) const override { return lanes_.summary(lane); }
  std::optional<Frame> newest(LaneId lane) const override;
  FrameNumber first_unarchived() const override;
  std::unique_ptr<LaneReader> read(LaneId lane, FrameNumber from) override;
  using StreamQueue::append;
  void append(const Frame& frame, SyncedBy synced_by) override;
  bool has_room(LaneId lane) const override { return !has_unwritten(lane) && room_.has_room(lane); }
  bool sync(LaneId lane) override;
  void release(LaneId lane, FrameNumber frame) override { lanes_.release(lane, frame); }
  bool waits_for_release(LaneId lane, FrameNumber frame) const override { return room_.waits_for_release(lane, frame); }
  bool is_filled_from(FrameNumber frame) const override { return room_.is_filled_from(frame); }
  void need_from(FrameNumber frame) override { needed_from_ = frame.value(); }
  bool counts_as_copy() const override { return syncs_at_once_; }
  using StreamQueue::start_at;
  void start_at(std::optional<FrameNumber> frame, Epoch epoch) override;
  void fetch_again(FrameNumber from) override;
  void start_over() override;

  LaneSet& lanes() { return lanes_; }
  const LaneSet& lanes() const { return lanes_; }
  QueueRoom& room() { return room_; }
  Trimmer& trimmer() { return trimmer_; }
  NoteStore& notes() { return notes_; }
  void wake_links() const { options_.wants_links(); }

  // Appends a frame from a parent.
  Receipt receive(const Frame& frame, uint64_t generation);
  // Stores live frames from a parent in place of lost ones, once `Lane::can_fill_hole` says that they are enough.
  // Returns false if the disk is full.
  bool fill_hole(const std::vector<Frame>& frames, uint64_t generation);
  Refusals refusals() const;

  // The live frame from which a sink may have to fetch again what it has acknowledged: the start of a transaction that
  // it has given up, or that is still open and may turn out not to fit. It is 0 until the sink has called `need_from`.
  FrameNumber wanted_again_from() const;

  // Whether somebody waits for each sync of the live lane, so that the owner must not put `sync_live` off.
  bool syncs_at_once() const { return syncs_at_once_; }
  void set_syncs_at_once(bool at_once) { syncs_at_once_ = at_once; }

  // These two do the slow work. They throw nothing, but leave a failure for `throw_if_failed`.
  void sync_live();
  // Syncs the side lanes, writes the notes and deletes.
  void tidy();
  void throw_if_failed() const;

 private:
  bool add(const Frame& frame, SyncedBy synced_by = SyncedBy::Queue);
  bool try_to_add_own(const Frame& frame, SyncedBy synced_by = SyncedBy::Queue);
  bool has_unwritten(LaneId lane) const;
  void write_unwritten();
  void sync_written(LaneId lane);
  void note_refusal(const Error& refusal);
  void fail(const std::string& failure);

  const Options options_;
  mutable StreamSignals signals_;
  NoteStore notes_;
  LaneSet lanes_;
  QueueRoom room_;
  Trimmer trimmer_;
  std::atomic<bool> syncs_at_once_ = false;
  std::atomic<uint64_t> needed_from_ = 0;

  // An origin's frames that the disk had no room for, and all that came after them in their lanes. Its writers cannot
  // take a frame back, but they stop at the next `has_room`, so these hold one large row at most.
  mutable std::mutex unwritten_mutex_;
  std::map<LaneId, std::deque<Frame>> unwritten_;
  std::atomic<bool> any_unwritten_ = false;

  // Starting over takes both, and so waits for `receive` and for `tidy`.
  std::mutex intake_mutex_;
  std::mutex tidy_mutex_;

  mutable std::mutex failure_mutex_;
  std::string failure_;
  Refusals refusals_;
  std::atomic<bool> was_refused_ = false;
};

}  // namespace fanlog
