#pragma once

#include <optional>

#include "relay/queue/lane/segment.h"

namespace fanlog {

// Reads a lane's files in order from another process, while its node may be writing them. It changes nothing, and
// does not keep the node from deleting frames.
class LaneViewer {
 public:
  // Nothing if the lane has no frame.
  static std::optional<FrameNumber> first_frame(FileSystem& disk, const FileSystem::Path& folder);

  LaneViewer(FileSystem& disk, FileSystem::Path folder, FrameNumber from)
      : disk_(disk), folder_(std::move(folder)), next_(from) {}

  // Nothing if the frame is not all there yet. Throws FrameLost if it is damaged, deleted or of another history.
  std::optional<Frame> next();

 private:
  std::optional<StoredFrame> look_in_folder();

  FileSystem& disk_;
  FileSystem::Path folder_;
  FrameNumber next_;
  std::optional<Hash> previous_;
  // The segment that is being read, and where `next_` would begin in it.
  std::unique_ptr<File> file_;
  std::optional<FrameNumber> segment_;
  uint64_t offset_ = 0;
};

}  // namespace fanlog
