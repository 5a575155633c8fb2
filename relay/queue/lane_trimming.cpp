// The old end of a lane: what may go, and the archive.
#include <algorithm>

#include "relay/queue/lane.h"
#include "relay/queue/record.h"
#include "scheme/frames/epoch.h"
#include "support/log.h"

namespace fanlog {
namespace {

// A segment goes as a whole, so one that stayed open would keep its first frames far beyond their time.
constexpr int64_t kSegmentsPerKeep = 8;
constexpr int64_t kShortestSegmentLife = 1'000'000;

}  // namespace

bool Lane::ends_before(Segments::const_iterator segment, FrameNumber frame) const {
  if (segment == segments_.end() || ++segment == segments_.end()) return false;
  return segment->first <= frame && segment->first < summary_.synced;
}

uint64_t Lane::bytes_before(FrameNumber before) const {
  const std::lock_guard lock(mutex_);
  uint64_t bytes = 0;
  for (auto segment = segments_.begin(); ends_before(segment, before); ++segment) bytes += segment->second.size;
  return bytes;
}

FrameNumber Lane::frame_after_bytes(uint64_t bytes) const {
  const std::lock_guard lock(mutex_);
  uint64_t freed = 0;
  for (const auto& [first, segment] : segments_) {
    if (freed >= bytes) return first;
    freed += segment.size;
  }
  return summary_.next;
}

FrameNumber Lane::first_to_keep(int64_t now, int64_t keep) {
  const std::lock_guard lock(mutex_);
  if (segments_.empty()) return 0;
  for (auto& [first, segment] : segments_) {
    if (segment.written_at == 0) segment.written_at = now;
  }
  const int64_t open_for = now - segments_.rbegin()->second.written_at;
  if (open_for > std::max(keep / kSegmentsPerKeep, kShortestSegmentLife)) tail_closed_ = true;
  for (const auto& [first, segment] : segments_) {
    if (now - segment.written_at < keep) return first;
  }
  return summary_.next;
}

void Lane::trim(FrameNumber before, bool urgent) {
  const std::lock_guard one_trim(trim_mutex_);
  std::unique_lock lock(mutex_);
  while (ends_before(segments_.begin(), before)) {
    const FrameNumber oldest = segments_.begin()->first;
    const FileSystem::Path path = folder_ / segment_name(oldest);
    lock.unlock();
    const bool archived = !archive_.empty() && copy_to_archive(oldest);
    if (!archive_.empty() && !archived) {
      if (!urgent) return;
      log::error("the queue is full, so {} is deleted without being archived", path.native());
    }
    lock.lock();
    auto segment = segments_.extract(oldest);
    if (archived) archived_.insert(std::move(segment));
    count_segments();
    lock.unlock();
    // One at a time, so that a crash leaves no hole.
    disk_.remove(path);
    disk_.sync_folder(folder_);
    lock.lock();
  }
}

// A copy, as the archive may be on another disk.
bool Lane::copy_to_archive(FrameNumber segment) {
  std::string trouble;
  try {
    const std::optional<std::string> bytes = disk_.read_file(folder_ / segment_name(segment));
    disk_.make_folder(archive_);
    if (bytes) disk_.replace_file(archive_ / segment_name(segment), *bytes);
  } catch (const Error& failure) {
    trouble = failure.what();
  }
  const std::lock_guard lock(mutex_);
  archive_trouble_ = trouble;
  return trouble.empty();
}

void Lane::use_archive(const FileSystem::Path& archive) {
  const std::lock_guard no_trim(trim_mutex_);
  const std::optional<LaneSummary> lane = summary();
  if (!lane) return;
  const FileSystem::Path folder =
      archive.empty() ? archive : archive / fmt::format("{:016x}", stream_part(lane->epoch));
  if (folder == archive_) return;
  Segments found;
  std::string trouble;
  try {
    if (!folder.empty()) {
      disk_.make_folder(folder);
      found = list_segments(disk_, folder);
    }
  } catch (const Error& failure) {
    trouble = failure.what();
  }
  const std::lock_guard lock(mutex_);
  found.erase(found.lower_bound(segments_.begin()->first), found.end());
  archive_ = folder;
  archived_ = std::move(found);
  archive_trouble_ = trouble;
  count_segments();
}

std::string Lane::archive_trouble() const {
  const std::lock_guard lock(mutex_);
  return archive_trouble_;
}

}  // namespace fanlog
