#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "relay/queue/lane/frame_cache.h"
#include "relay/queue/lane/lane_archive.h"
#include "relay/queue/lane/recovery.h"
#include "relay/queue/stream_queue.h"
#include "support/runtime/file_system.h"

namespace fanlog {

// A lane's state, and what its newest frame says.
struct LaneSummary : LaneState {
  Epoch epoch = 0;
  FrameNumber epoch_first = 0;
  bool in_transaction = false;
  bool has_open_early = false;
  FrameNumber oldest_open = 0;
  // The frame after the last one in a format later than 1.
  FrameNumber format_1_from = 0;
  uint64_t total_bytes = 0;
  uint64_t total_changes = 0;
  int64_t commit_time = 0;
  std::shared_ptr<const Audience> addressees;
  // These two count only the segments that are not archived.
  uint64_t disk_bytes = 0;
  size_t segments = 0;
};

// A lane is an append-only log of numbered frames within a stream. Each stream has one live lane, which carries the
// source's changes in commit order, and a side lane for each load, so that loads do not hold changes up.
//
// This class stores one lane in a folder of segment files. Safe to call from any thread. After a write or sync has
// failed, every later one throws too, unless the disk only lacked room.
class Lane {
 public:
  struct Limits {
    uint64_t segment_bytes = 0;
    // How much of the newest frames is kept in memory.
    size_t cache_bytes = 0;
    // How many zeros are written ahead of a small frame, so that the next syncs need not grow the file.
    size_t zeros_ahead = 0;
  };

  using Cursor = LaneCursor;

  // Makes or recovers the folder. May throw FrameLost if it is damaged.
  Lane(FileSystem& disk, FileSystem::Path folder, Limits limits, OnDamage on_damage);

  // Nothing if it has no frame.
  std::optional<LaneSummary> summary() const;
  std::optional<Frame> newest();

  // Returns the cursor's frame and steps on, or nothing if it is not here yet. Throws FrameLost.
  std::optional<Frame> read(Cursor& cursor);

  // Appends the frame if it is the lane's first, or if it follows the newest in number and hash and either has the same
  // epoch or begins a later one. Otherwise it returns false and changes nothing. Nor does it change anything if it
  // throws DiskFull.
  [[nodiscard]] bool append(const Frame& frame);
  // Makes all frames appended so far durable, and says whether any was not.
  bool sync();
  void abandon();

  void set_segment_bytes(uint64_t bytes);
  // Has the next frame start a segment if the last one's file is gone.
  void check_tail();

  // Whether these frames, which stand in for lost ones, are enough for `fill_hole`.
  bool can_fill_hole(const std::vector<Frame>& frames) const;
  // Stores them as a segment. No frame may be appended meanwhile.
  void fill_hole(const std::vector<Frame>& frames);

  // What `trim` would free.
  uint64_t bytes_before(FrameNumber before) const;
  // The least that `trim` must be given to free `bytes`, or as much as it can.
  FrameNumber frame_after_bytes(uint64_t bytes) const;
  // The first frame of the oldest segment that was written less than `keep` ago. Call it often, as it also dates the
  // segments and ends one that has been open for long. Times are in microseconds.
  FrameNumber first_to_keep(int64_t now, int64_t keep);
  // Deletes or archives the segments that hold only frames before `before`, but never the newest synced frame.
  // If the archive fails, they stay unless `urgent`.
  void trim(FrameNumber before, bool urgent);

  // From now on `trim` moves segments to a subfolder of `archive`, and those that are there can be read. An empty path
  // ends that. The lane must have a frame.
  void use_archive(const FileSystem::Path& archive);
  // Empty while the archive works.
  std::string archive_trouble() const { return archive_.trouble(); }

  // Deletes the folder: a crash leaves all of it, or a folder with kDeletedSuffix.
  void destroy();

  static constexpr std::string_view kDeletedSuffix = ".deleted";

 private:
  // These need `mutex_`.
  bool follows(const FrameHeader& header) const;
  bool ends_before(Segments::const_iterator segment, FrameNumber frame) const;
  void count_segments();
  void append_to_new_segment(const Frame& frame);
  void append_to_tail(const Frame& frame);
  uint64_t write_record(File& file, uint64_t offset, uint64_t file_size, const Frame& frame) const;
  void note_record(const Frame& frame, uint64_t file_size);
  void write_mark();
  void note_newest(const Frame& frame);
  void remember(const Frame& frame);
  void throw_if_failed() const;

  Frame read_from_disk(Cursor& cursor, const FileSystem::Path& folder, FrameNumber segment) const;

  FileSystem& disk_;
  const FileSystem::Path folder_;

  // Each is held across slow calls to the disk, and taken before `mutex_`.
  std::mutex sync_mutex_;
  std::mutex trim_mutex_;

  mutable std::mutex mutex_;
  Limits limits_;
  Segments segments_;
  // It changes only under both `trim_mutex_` and `mutex_`, so that it agrees with `segments_`.
  LaneArchive archive_;
  LaneSummary summary_;
  Hash newest_hash_{};
  Cursor newest_;
  // The last segment's file, which is open until no frame can follow, and where its records end.
  std::shared_ptr<File> tail_;
  uint64_t tail_end_ = 0;
  bool tail_closed_ = false;
  // Segments that have ended since the last sync, and where.
  std::vector<std::pair<std::shared_ptr<File>, uint64_t>> ended_;
  std::vector<std::shared_ptr<File>> unsynced_files_;
  bool folder_unsynced_ = false;
  std::string failure_;
  FrameCache cache_;
};

}  // namespace fanlog
