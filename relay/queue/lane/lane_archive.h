#pragma once

#include <mutex>
#include <string>

#include "relay/queue/lane/segment.h"

namespace fanlog {

// The folder where a lane's old segments go instead of being deleted, and from which they can still be read. It may be
// on another disk, whose failure must not stop the node: that shows in `trouble` instead. Any thread may call
// `trouble`, and the lane guards the rest.
class LaneArchive {
 public:
  explicit LaneArchive(FileSystem& disk) : disk_(disk) {}

  // Empty if the lane has no archive.
  const FileSystem::Path& folder() const { return folder_; }
  std::optional<FrameNumber> first_frame() const;
  std::optional<FrameNumber> segment_of(FrameNumber frame) const { return fanlog::segment_of(segments_, frame); }
  // Why the last use of the disk failed. Empty if it did not.
  std::string trouble() const;

  // Each change comes in two steps, so that the lane need not hold its lock during the first, which uses the disk.
  // `list` makes the folder and returns the segments in it, for `move_to`.
  Segments list(const FileSystem::Path& folder);
  void move_to(FileSystem::Path folder, Segments segments);
  // `copy` says whether the segment's file is now in the archive, and `add` then makes it readable.
  bool copy(const FileSystem::Path& segment);
  void add(FrameNumber first, const Segment& segment) { segments_.emplace(first, segment); }

 private:
  void set_trouble(std::string trouble);

  FileSystem& disk_;
  FileSystem::Path folder_;
  Segments segments_;

  mutable std::mutex trouble_mutex_;
  std::string trouble_;
};

}  // namespace fanlog
