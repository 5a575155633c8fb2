#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <limits>
#include <map>
#include <mutex>
#include <set>

#include "relay/queue/lane.h"
#include "relay/queue/stream_queue.h"

namespace fanlog {

// A stream's lanes in one folder. It starts no thread: its owner calls `sync_live` and `tidy` when the hooks ask.
// Safe to call from any thread.
class DiskQueue final : public StreamQueue {
 public:
  struct Options {
    uint64_t segment_bytes = uint64_t{16} << 20U;
    size_t cache_bytes = size_t{4} << 20U;
    size_t zeros_ahead = size_t{256} << 10U;
    // An origin's frames cannot be fetched again, so it refuses to start if its newest are damaged.
    bool is_origin = false;
    // Called from any thread. They must not block or call the queue.
    std::function<void()> wants_sync_live = [] {};
    std::function<void()> wants_tidy = [] {};
    // The links have something to do: frames were synced, the intake changed or the disk failed.
    std::function<void()> wants_links = [] {};
  };

  // Where an empty live lane is to start.
  struct Intake {
    // Changes with each `start_at` and `start_over`, which void what the link has decided before.
    uint64_t generation = 0;
    bool told = false;
    std::optional<FrameNumber> start;
    // 0 if any will do.
    Epoch epoch = 0;
  };

  // How large the queue may grow, in bytes.
  struct Room {
    // Lanes wait here, but for those whose waiting could never end.
    uint64_t limit = std::numeric_limits<uint64_t>::max();
    // All lanes wait here, as the disk is about to refuse writes.
    uint64_t ceiling = std::numeric_limits<uint64_t>::max();
    // The node's role reads the live lane, and so cannot release a transaction before it has all of it.
    bool has_role = false;
    // Nor anything else before it gets further frames.
    bool role_needs_more = false;
  };

  struct Usage {
    uint64_t all = 0;
    uint64_t side = 0;
  };

  enum class Receipt { Taken, Outdated, DoesNotFollow };

  // Makes or recovers the folder. Throws an Error with the remedy if it is damaged.
  DiskQueue(FileSystem& disk, FileSystem::Path folder, Options options);

  std::vector<LaneId> side_lanes() const override;
  std::optional<LaneState> state(LaneId lane) const override;
  std::optional<Frame> newest(LaneId lane) const override;
  std::unique_ptr<LaneReader> read(LaneId lane, FrameNumber from) override;
  void append(const Frame& frame) override;
  bool has_room(LaneId lane) const override;
  void sync(LaneId lane) override;
  void release(LaneId lane, FrameNumber frame) override;
  using StreamQueue::start_at;
  void start_at(std::optional<FrameNumber> frame, Epoch epoch) override;
  void fetch_again(FrameNumber from) override;
  std::optional<FrameNumber> oldest_offered() const override;
  std::string gap() const override;
  void start_over() override;
  uint64_t activity() const override;
  void await_activity(uint64_t seen, std::chrono::milliseconds patience) const override;
  void wake() override;

  const FileSystem::Path& folder() const { return folder_; }
  std::optional<LaneSummary> summary(LaneId lane) const;
  // Null if the lane has no frame.
  std::shared_ptr<Lane> find(LaneId lane) const;
  Usage usage() const;
  uint64_t disk_bytes() const { return usage().all; }
  std::optional<DiskSpace> disk_space() const { return disk_.space(folder_); }
  // Changes when a lane appears, is first synced, is abandoned or goes.
  uint64_t lanes_version() const { return lanes_version_; }
  // What the role last gave to `release`, else 0.
  FrameNumber released(LaneId lane) const;

  Intake intake() const;
  // Appends a frame from a parent.
  Receipt receive(const Frame& frame, uint64_t generation);
  // Stores live frames from a parent in place of lost ones, once `Lane::can_mend` says that they are enough.
  void mend(const std::vector<Frame>& frames, uint64_t generation);
  void set_gap(const std::string& gap, uint64_t generation);
  void set_oldest_offered(std::optional<FrameNumber> frame);
  void abandon(LaneId lane);

  Room room() const;
  void set_room(const Room& room);
  // Makes segments small enough for a queue of this size to be freed in steps.
  void fit_segments_to(uint64_t queue_bytes);
  // Where the live lane's segments go instead of being deleted; nowhere if it is empty.
  void set_archive(const FileSystem::Path& archive);

  // Has the lane's segments before `frame` deleted or archived. See `Lane::trim`.
  void trim(LaneId lane, FrameNumber frame, bool urgent = false);
  // Has a side lane deleted, if it is here, and remembers that it is not to be fetched again.
  void finish(LaneId lane);
  bool is_finished(LaneId lane) const;

  // Small files that are opaque here. They are stored lazily; empty if there is none or it is damaged.
  std::string load_note(const std::string& name) const;
  void store_note(const std::string& name, std::string note);
  // Has `tidy` called, also if it has nothing to do but look after the live lane's files.
  void ask_for_tidy() const { options_.wants_tidy(); }

  // Whether somebody waits for each sync of the live lane, so that its owner must not put `sync_live` off.
  bool syncs_at_once() const { return syncs_at_once_; }
  void set_syncs_at_once(bool at_once) { syncs_at_once_ = at_once; }

  // The slow work. They throw nothing, but leave a failure for `throw_if_failed`.
  void sync_live();
  // Syncs side lanes, deletes, and stores the small files.
  void tidy();
  void throw_if_failed() const;

 private:
  class Reader;

  void open_lanes();
  std::shared_ptr<Lane> recover(LaneId lane) const;
  void load_finished();
  std::string encode_finished() const;
  std::shared_ptr<Lane> open_lane(LaneId lane) const;
  bool add(const Frame& frame);
  void sweep();
  void write_notes(const std::map<std::string, std::string>& notes);
  void fail(const std::string& failure);

  FileSystem& disk_;
  const FileSystem::Path folder_;
  const Options options_;
  std::atomic<uint64_t> lanes_version_ = 0;
  std::atomic<uint64_t> segment_bytes_;
  std::atomic<bool> syncs_at_once_ = false;

  // They keep `start_over` apart from `receive` and from `tidy`, and are taken before `mutex_`.
  std::mutex intake_mutex_;
  std::mutex tidy_mutex_;

  mutable std::mutex mutex_;
  mutable std::condition_variable activity_changed_;
  uint64_t activity_ = 0;
  std::map<LaneId, std::shared_ptr<Lane>> lanes_;
  std::map<LaneId, FrameNumber> released_;
  Intake intake_;
  Room room_;
  // Someone was told that there is no room.
  mutable bool room_awaited_ = false;
  FileSystem::Path archive_;
  std::string gap_;
  std::optional<FrameNumber> oldest_offered_;
  std::string failure_;
  // The newest finished lanes. One that is not here and is no newer than `forgotten_` counts as finished too.
  std::set<LaneId> finished_;
  LaneId forgotten_ = 0;

  // Work for `tidy`.
  struct Trim {
    FrameNumber before = 0;
    bool urgent = false;
  };
  std::map<LaneId, Trim> trims_;
  std::vector<std::shared_ptr<Lane>> doomed_;
  std::map<std::string, std::string> notes_;
};

}  // namespace fanlog
