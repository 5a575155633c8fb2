#include "relay/queue/lane/lane_archive.h"

#include "support/error.h"

namespace fanlog {

std::optional<FrameNumber> LaneArchive::first_frame() const {
  return segments_.empty() ? std::nullopt : std::optional(segments_.begin()->first);
}

std::string LaneArchive::trouble() const {
  const std::lock_guard lock(trouble_mutex_);
  return trouble_;
}

void LaneArchive::set_trouble(std::string trouble) {
  const std::lock_guard lock(trouble_mutex_);
  trouble_ = std::move(trouble);
}

Segments LaneArchive::list(const FileSystem::Path& folder) {
  set_trouble("");
  if (folder.empty()) return {};
  try {
    disk_.make_folder(folder);
    return list_segments(disk_, folder);
  } catch (const Error& failure) {
    set_trouble(failure.what());
    return {};
  }
}

void LaneArchive::move_to(FileSystem::Path folder, Segments segments) {
  folder_ = std::move(folder);
  segments_ = std::move(segments);
}

bool LaneArchive::copy(const FileSystem::Path& segment) {
  try {
    const std::optional<std::string> bytes = disk_.read_file(segment);
    disk_.make_folder(folder_);
    if (bytes) disk_.replace_file(folder_ / segment.filename(), *bytes);
  } catch (const Error& failure) {
    set_trouble(failure.what());
    return false;
  }
  set_trouble("");
  return true;
}

}  // namespace fanlog
