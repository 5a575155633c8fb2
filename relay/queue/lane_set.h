#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "relay/queue/lane/lane.h"
#include "relay/queue/note_store.h"
#include "relay/queue/stream_signals.h"

namespace fanlog {

// The bytes that a queue's lanes take on disk.
struct QueueUsage {
  uint64_t all = 0;
  // The part that is not the live lane's.
  uint64_t side = 0;
};

// Which lanes a stream's folder holds, and which it is done with. A lane is listed only once it holds a frame. Safe to
// call from any thread, but each lane has one writer.
class LaneSet {
 public:
  // Makes or recovers the folder. Throws FrameLost if the live lane is damaged and `on_damage` says so.
  LaneSet(FileSystem& disk, FileSystem::Path folder, Lane::Limits live_limits, OnDamage on_damage, NoteStore& notes,
          StreamSignals& signals);

  FileSystem& disk() const { return disk_; }
  const FileSystem::Path& folder() const { return folder_; }
  // Null if the lane has no frame.
  std::shared_ptr<Lane> find(LaneId lane) const;
  std::optional<LaneSummary> summary(LaneId lane) const;
  // All lanes but the live one, in ascending order.
  std::vector<LaneId> side_lanes() const;
  QueueUsage usage() const;
  std::optional<DiskSpace> disk_space() const { return disk_.space(folder_); }
  // Changes when a lane appears, is first synced, is abandoned or goes.
  uint64_t version() const { return version_; }

  // The node's role needs no frame of the lane before `frame`.
  void release(LaneId lane, FrameNumber frame);
  // What was last given to `release`, else 0.
  FrameNumber released(LaneId lane) const;

  // Notes that no parent has the rest of the lane.
  void abandon(LaneId lane);
  // Has a side lane deleted, if it is here, and remembers that it is not to be fetched again.
  void finish(LaneId lane);
  bool is_finished(LaneId lane) const;

  // Makes segments small enough for a queue of this size to be freed in steps.
  void fit_segments_to(uint64_t queue_bytes);

 private:
  // Only these classes write and delete lanes, and they make sure that the two never overlap.
  friend class DiskQueue;
  friend class Trimmer;

  // False unless the frame follows the newest of its lane.
  bool append(const Frame& frame);
  // Says whether any frame was not synced yet.
  bool sync(LaneId lane);
  // Whether `finish` was called for this very lane, and is still remembered.
  bool has_ended(LaneId lane) const;
  // These take lanes out of the set. The caller destroys them, in the order given.
  std::shared_ptr<Lane> take_live();
  std::vector<std::shared_ptr<Lane>> take_finished();
  std::vector<std::shared_ptr<Lane>> take_all();
  // Deletes the stored list of finished lanes, after `take_all`.
  void forget_finished();

  void load_finished();
  std::string encode_finished() const;
  void recover_lanes();
  std::shared_ptr<Lane> recover(LaneId lane) const;
  std::shared_ptr<Lane> open(LaneId lane) const;

  FileSystem& disk_;
  const FileSystem::Path folder_;
  const Lane::Limits live_limits_;
  const OnDamage on_damage_;
  NoteStore& notes_;
  StreamSignals& signals_;
  std::atomic<uint64_t> version_ = 0;
  std::atomic<uint64_t> segment_bytes_;

  mutable std::mutex mutex_;
  std::map<LaneId, std::shared_ptr<Lane>> lanes_;
  std::map<LaneId, FrameNumber> released_;
  // The newest finished lanes. A lane that is not here and is no newer than `forgotten_` counts as finished too.
  std::set<LaneId> finished_;
  LaneId forgotten_ = 0;
  // Finished lanes whose files are still there.
  std::vector<std::shared_ptr<Lane>> undeleted_;
};

}  // namespace fanlog
