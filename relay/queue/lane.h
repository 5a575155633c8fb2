#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "relay/queue/stream_queue.h"
#include "support/file_system.h"

namespace fanlog {

// A lane's state, and what its newest frame says.
struct LaneSummary : LaneState {
  uint64_t epoch = 0;
  uint64_t total_bytes = 0;
  uint64_t total_changes = 0;
  int64_t commit_time = 0;
  std::shared_ptr<const Audience> addressees;
};

// One lane's frames, in a folder of segments. Safe to call from any thread. After a write or sync has failed, every
// later one throws too.
class Lane {
 public:
  struct Limits {
    uint64_t segment_bytes = 0;
    // Of the newest frames, which are kept in memory.
    size_t cache_bytes = 0;
    // How far the file is filled beyond a small frame.
    size_t zeros_ahead = 0;
  };

  // A reader's place.
  struct Cursor {
    FrameNumber number = 0;
    // If `segment` holds the frame, its record starts at `offset`.
    std::optional<FrameNumber> segment;
    uint64_t offset = 0;
  };

  // Makes or recovers the folder. Throws FrameLost if it is damaged.
  Lane(FileSystem& disk, FileSystem::Path folder, Limits limits);

  // Nothing if it has no frame.
  std::optional<LaneSummary> summary() const;
  std::optional<Frame> newest() const;
  uint64_t disk_bytes() const;

  // Returns the cursor's frame and steps on, or nothing if it is not here yet. Throws FrameLost.
  std::optional<Frame> read(Cursor& cursor) const;

  // False, and nothing changes, unless the frame is the first or follows the newest in number, epoch and hash.
  [[nodiscard]] bool append(const Frame& frame);
  // Makes all frames appended so far durable, and says whether any was not.
  bool sync();
  void abandon();

  // Whether `trim` would delete anything.
  bool can_trim(FrameNumber before) const;
  // Deletes the segments that hold only frames before `before`, but never the newest synced frame.
  void trim(FrameNumber before);
  // Deletes the folder: a crash leaves all of it, or a folder with kDeletedSuffix.
  void destroy();

  static constexpr std::string_view kDeletedSuffix = ".deleted";

 private:
  struct Cached {
    Frame frame;
    Cursor after;
  };

  // These need `mutex_`.
  bool follows(const FrameHeader& header) const;
  bool oldest_segment_is_before(FrameNumber frame) const;
  void start_segment(FrameNumber first);
  void write_record(const Frame& frame);
  void write_mark();
  void note_newest(const Frame& frame);
  void remember(const Frame& frame);
  void throw_if_failed() const;

  Frame read_from_disk(Cursor& cursor, FrameNumber segment) const;

  FileSystem& disk_;
  const FileSystem::Path folder_;
  const Limits limits_;

  // Each is held across slow calls to the disk, and taken before `mutex_`.
  std::mutex sync_mutex_;
  std::mutex trim_mutex_;

  mutable std::mutex mutex_;
  // The size of each segment's file, by its first frame.
  std::map<FrameNumber, uint64_t> segments_;
  LaneSummary summary_;
  Hash newest_hash_{};
  Cursor newest_;
  // The last segment, until no frame can follow, and where its records end.
  std::shared_ptr<File> tail_;
  uint64_t tail_end_ = 0;
  std::vector<std::shared_ptr<File>> unsynced_files_;
  bool folder_unsynced_ = false;
  std::string failure_;
  std::deque<Cached> cache_;
  size_t cached_bytes_ = 0;
};

}  // namespace fanlog
