// The hazard is a sync, a deletion or a read that keeps the writer waiting for the disk. So `mutex_` guards only what
// is in memory and the appending of a record, and is let go around every slower call.
#include "relay/queue/lane/lane.h"

#include <algorithm>
#include <array>
#include <utility>

#include "relay/queue/record.h"
#include "scheme/frames/epoch.h"
#include "support/log.h"
#include "support/runtime/disk_full.h"

namespace fanlog {
namespace {

// Syncing a file that has grown also commits the file system's journal. So small frames, whose sync is most of their
// latency, overwrite zeros that were written ahead. For large ones that would only double the writing.
constexpr size_t kSmallFrameBytes = size_t{16} << 10U;

// A segment is closed after this fraction of `keep`. Segments are deleted whole, so one that stayed open would keep its
// first frames far longer than `keep`.
constexpr int64_t kSegmentsPerKeep = 8;
constexpr int64_t kShortestSegmentLife = 1'000'000;

// The zeros are constant, since faulting fresh memory in for them would hold a frame up longer than writing them does.
void write_zeros(File& file, uint64_t offset, uint64_t count) {
  static constexpr std::array<char, size_t{64} << 10U> kZeros{};
  for (uint64_t done = 0; done < count; done += kZeros.size()) {
    file.write(offset + done, view(kZeros).substr(0, count - done));
  }
}

// A mark only helps recovery to tell damage from a torn write, so a full disk may go without it.
void put_mark(File& file, uint64_t offset, FrameNumber next, FrameNumber synced) {
  try {
    file.write(offset, encode_record_header({0, next, synced, 0}, offset));
  } catch (const DiskFull& full) {
    log::debug("{}", full.what());
  }
}

}  // namespace

Lane::Lane(FileSystem& disk, FileSystem::Path folder, Limits limits, OnDamage on_damage)
    : disk_(disk), folder_(std::move(folder)), limits_(limits), archive_(disk), cache_(limits.cache_bytes) {
  disk_.make_folder(folder_);
  RecoveredLane recovered = recover_lane(disk_, folder_, on_damage);
  segments_ = std::move(recovered.segments);
  if (segments_.empty()) return;

  const FrameNumber last = segments_.rbegin()->first;
  newest_ = {recovered.next - 1, last, recovered.newest_offset};
  Cursor cursor = newest_;
  const Frame newest = read_from_disk(cursor, folder_, last);
  note_newest(newest);
  count_segments();
  summary_.synced = summary_.next;
  tail_ = disk_.open(folder_ / segment_name(last));
  tail_end_ = cursor.offset;
  remember(newest);
  write_mark();
}

std::optional<LaneSummary> Lane::summary() const {
  const std::lock_guard lock(mutex_);
  if (segments_.empty()) return std::nullopt;
  return summary_;
}

std::optional<Frame> Lane::newest() {
  std::unique_lock lock(mutex_);
  if (segments_.empty()) return std::nullopt;
  Cursor cursor = newest_;
  lock.unlock();
  return read(cursor);
}

std::optional<Frame> Lane::read(Cursor& cursor) {
  std::unique_lock lock(mutex_);
  if (segments_.empty() || cursor.number >= summary_.next) return std::nullopt;
  if (cursor.number < summary_.first) {
    throw FrameLost("frame {} is no longer in {}, which starts at {}", cursor.number, folder_.native(), summary_.first);
  }
  if (const FrameCache::Entry* cached = cache_.find(cursor.number)) {
    cursor = cached->after;
    return cached->frame;
  }
  const std::optional<FrameNumber> here = segment_of(segments_, cursor.number);
  const std::optional<FrameNumber> away = archive_.segment_of(cursor.number);
  const bool archived = away > here;
  const FrameNumber segment = std::max(here, away).value();
  const FileSystem::Path folder = archived ? archive_.folder() : folder_;
  lock.unlock();
  try {
    return read_from_disk(cursor, folder, segment);
  } catch (const FrameLost&) {
    lock.lock();
    if (!segments_.empty() && segments_.rbegin()->first == segment) tail_closed_ = true;
    if (archived || archive_.segment_of(segment) != segment) throw;
  }
  // The segment may have moved to the archive since it was looked up.
  const FileSystem::Path archive = archive_.folder();
  lock.unlock();
  return read_from_disk(cursor, archive, segment);
}

// The file is opened for each frame, so that a reader holds no descriptor.
Frame Lane::read_from_disk(Cursor& cursor, const FileSystem::Path& folder, FrameNumber segment) const {
  const FileSystem::Path path = folder / segment_name(segment);
  const auto hint = cursor.segment == segment ? std::optional(cursor.offset) : std::nullopt;
  std::optional<StoredFrame> stored;
  try {
    if (const std::unique_ptr<File> file = disk_.open(path)) stored = read_frame(*file, segment, cursor.number, hint);
  } catch (const Error& failure) {
    throw FrameLost("frame {} is unreadable: {}", cursor.number, failure.what());
  }
  if (!stored) throw FrameLost("frame {} in {} is damaged or gone", cursor.number, path.native());
  cursor = {cursor.number + 1, segment, stored->end};
  return Frame::parse(std::move(stored->bytes));
}

bool Lane::append(const Frame& frame) {
  const FrameNumber number = frame.header().number;
  const std::lock_guard lock(mutex_);
  throw_if_failed();
  const bool first = segments_.empty();
  if (!first && !follows(frame.header())) return false;
  try {
    if (first) summary_.first = summary_.next = summary_.synced = number;
    first || tail_closed_ || tail_end_ >= limits_.segment_bytes ? append_to_new_segment(frame) : append_to_tail(frame);
  } catch (const DiskFull&) {
    throw;
  } catch (const Error& failure) {
    failure_ = failure.what();
    throw;
  }
  note_newest(frame);
  remember(frame);
  return true;
}

bool Lane::follows(const FrameHeader& header) const {
  const bool forks = is_same_stream(header.epoch, summary_.epoch) && header.epoch > summary_.epoch &&
                     header.epoch_first == header.number;
  return !summary_.complete && !summary_.abandoned && header.number == summary_.next &&
         (header.epoch == summary_.epoch || forks) && header.previous == newest_hash_;
}

void Lane::append_to_new_segment(const Frame& frame) {
  const FrameNumber first = frame.header().number;
  const FileSystem::Path path = folder_ / segment_name(first);
  // A power cut may bring the file of a failed try back. That is harmless only if the next try has the same name.
  tail_closed_ = true;
  std::shared_ptr<File> file = disk_.create(path);
  // The first segment's name is synced at once. If a crash lost that file and kept the second, recovery could not tell
  // that frames are missing.
  if (segments_.empty()) disk_.sync_folder(folder_);
  uint64_t file_size = 0;
  try {
    file_size = write_record(*file, 0, 0, frame);
  } catch (const DiskFull&) {
    disk_.remove(path);
    throw;
  }
  if (tail_) ended_.emplace_back(tail_, tail_end_);
  if (!segments_.empty()) segments_.rbegin()->second.written_at = 0;
  tail_ = std::move(file);
  tail_end_ = 0;
  tail_closed_ = false;
  folder_unsynced_ = !segments_.empty();
  segments_[first] = {};
  ++summary_.segments;
  note_record(frame, file_size);
}

void Lane::append_to_tail(const Frame& frame) {
  uint64_t& file_size = segments_.rbegin()->second.size;
  try {
    note_record(frame, write_record(*tail_, tail_end_, file_size, frame));
  } catch (const DiskFull&) {
    // What was written of the record is cut off, as it may be all of it, and the frame that comes next may be another.
    tail_->truncate(tail_end_);
    summary_.disk_bytes -= file_size - tail_end_;
    file_size = tail_end_;
    write_mark();
    throw;
  }
}

void Lane::count_segments() {
  summary_.first = segments_.begin()->first;
  summary_.first = std::min(summary_.first, archive_.first_frame().value_or(summary_.first));
  summary_.segments = segments_.size();
  summary_.disk_bytes = 0;
  for (const auto& [first, segment] : segments_) summary_.disk_bytes += segment.size;
}

// Returns the file's new size.
uint64_t Lane::write_record(File& file, uint64_t offset, uint64_t file_size, const Frame& frame) const {
  const std::string_view bytes = frame.bytes();
  const uint64_t end = offset + kRecordHeaderBytes + bytes.size();
  std::string record = encode_record_header(
      {static_cast<uint32_t>(bytes.size()), frame.header().number, summary_.synced, checksum_of(bytes)}, offset);
  uint64_t zeros = 0;
  if (bytes.size() < kSmallFrameBytes) {
    record.append(bytes);
    const bool grows = end + kRecordHeaderBytes > file_size;
    if (grows) zeros = std::min(limits_.zeros_ahead, limits_.segment_bytes / 4);
  } else {
    file.write(offset + kRecordHeaderBytes, bytes);
  }
  file.write(offset, record);
  write_zeros(file, end, zeros);
  return std::max(file_size, end + zeros);
}

void Lane::note_record(const Frame& frame, uint64_t file_size) {
  auto& [first, segment] = *segments_.rbegin();
  summary_.disk_bytes += file_size - std::exchange(segment.size, file_size);
  newest_ = {frame.header().number, first, tail_end_};
  tail_end_ += kRecordHeaderBytes + frame.bytes().size();
  if (unsynced_files_.empty() || unsynced_files_.back() != tail_) unsynced_files_.push_back(tail_);
}

// Writes a mark, which records how far the lane is synced. Without it, recovery would mistake damage to the frames of
// the last sync for a torn write. The next record overwrites the mark.
void Lane::write_mark() {
  put_mark(*tail_, tail_end_, summary_.next, summary_.synced);
  if (summary_.complete && summary_.synced == summary_.next) tail_.reset();
}

void Lane::note_newest(const Frame& frame) {
  const FrameHeader& header = frame.header();
  newest_hash_ = frame.hash();
  summary_.next = header.number + 1;
  summary_.complete = header.ends_lane;
  summary_.epoch = header.epoch;
  summary_.epoch_first = header.epoch_first;
  summary_.oldest_open = header.oldest_open;
  summary_.format_1_from = std::max(summary_.format_1_from, frame.format_1_from());
  summary_.in_transaction = header.is_continued();
  summary_.has_open_early = !header.open_early.empty();
  summary_.total_bytes = header.total_bytes;
  summary_.total_changes = header.total_changes;
  summary_.commit_time = header.commit_time;
  // The frame that closes a lane may list no addressees, and the earlier ones then still hold.
  if (!summary_.addressees || (!header.addressees.empty() && *summary_.addressees != header.addressees)) {
    summary_.addressees = std::make_shared<const Audience>(header.addressees);
  }
}

void Lane::remember(const Frame& frame) { cache_.add({frame, {summary_.next, newest_.segment, tail_end_}}); }

bool Lane::sync() {
  const std::lock_guard one_sync(sync_mutex_);
  std::unique_lock lock(mutex_);
  throw_if_failed();
  if (unsynced_files_.empty()) return false;
  const FrameNumber goal = summary_.next;
  const std::vector<std::shared_ptr<File>> files = std::exchange(unsynced_files_, {});
  const auto ended = std::exchange(ended_, {});
  const bool with_folder = std::exchange(folder_unsynced_, false);
  lock.unlock();
  try {
    for (const std::shared_ptr<File>& file : files) file->sync();
    if (with_folder) disk_.sync_folder(folder_);
    // Each segment that has ended gets a mark of how far the lane is synced, so that recovery notices if all later
    // segments go missing.
    for (const auto& [file, end] : ended) put_mark(*file, end, goal, goal);
    lock.lock();
    summary_.synced = goal;
    write_mark();
  } catch (const Error& failure) {
    if (!lock.owns_lock()) lock.lock();
    failure_ = failure.what();
    throw;
  }
  return true;
}

void Lane::throw_if_failed() const {
  if (!failure_.empty()) throw Error("{}", failure_);
}

void Lane::abandon() {
  const std::lock_guard lock(mutex_);
  summary_.abandoned = !summary_.complete;
}

void Lane::set_segment_bytes(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  limits_.segment_bytes = bytes;
}

void Lane::check_tail() {
  const std::lock_guard no_deletion(trim_mutex_);
  std::unique_lock lock(mutex_);
  if (segments_.empty() || tail_closed_) return;
  const FileSystem::Path path = folder_ / segment_name(segments_.rbegin()->first);
  lock.unlock();
  if (disk_.open(path)) return;
  log::error("{} was deleted while it was in use; the queue goes on in a new segment", path.native());
  disk_.make_folder(folder_);
  lock.lock();
  tail_closed_ = true;
}

// A new last segment must reach the lane's end, as frames are appended to it.
bool Lane::can_fill_hole(const std::vector<Frame>& frames) const {
  const std::lock_guard lock(mutex_);
  const FrameNumber end = frames.back().header().number + 1;
  const auto later = segments_.upper_bound(frames.front().header().number);
  if (later == segments_.end()) return end >= summary_.next;
  return end >= later->first ||
         frames.back().header().total_bytes - frames.front().header().total_bytes >= limits_.segment_bytes;
}

void Lane::fill_hole(const std::vector<Frame>& frames) {
  sync();
  const std::scoped_lock idle(sync_mutex_, trim_mutex_);
  const FrameNumber first = frames.front().header().number;
  const std::string bytes = encode_segment(frames);
  disk_.make_folder(folder_);
  disk_.replace_file(folder_ / segment_name(first), bytes);

  const std::lock_guard lock(mutex_);
  segments_[first] = {.size = bytes.size()};
  count_segments();
  if (segments_.rbegin()->first != first) return;
  tail_ = disk_.open(folder_ / segment_name(first));
  tail_end_ = bytes.size();
  tail_closed_ = false;
}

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
    const bool archives = !archive_.folder().empty();
    const bool archived = archives && archive_.copy(path);
    if (archives && !archived) {
      if (!urgent) return;
      log::error("the queue is full, so {} is deleted without being archived", path.native());
    }
    lock.lock();
    const auto segment = segments_.extract(oldest);
    if (archived) archive_.add(oldest, segment.mapped());
    count_segments();
    lock.unlock();
    // Segments are deleted one at a time, so that a crash leaves no hole in the lane.
    disk_.remove(path);
    disk_.sync_folder(folder_);
    lock.lock();
  }
}

void Lane::use_archive(const FileSystem::Path& archive) {
  const std::lock_guard no_trim(trim_mutex_);
  const std::optional<LaneSummary> lane = summary();
  if (!lane) return;
  const FileSystem::Path folder =
      archive.empty() ? archive : archive / fmt::format("{:016x}", stream_part(lane->epoch));
  if (folder == archive_.folder()) return;
  Segments found = archive_.list(folder);
  const std::lock_guard lock(mutex_);
  found.erase(found.lower_bound(segments_.begin()->first), found.end());
  archive_.move_to(folder, std::move(found));
  count_segments();
}

void Lane::destroy() {
  const std::scoped_lock idle(sync_mutex_, trim_mutex_);
  {
    const std::lock_guard lock(mutex_);
    segments_.clear();
    unsynced_files_.clear();
    ended_.clear();
    cache_.clear();
    tail_.reset();
  }
  const FileSystem::Path deleted = folder_.native() + std::string(kDeletedSuffix);
  // Someone may have deleted it already.
  disk_.make_folder(folder_);
  disk_.rename(folder_, deleted);
  disk_.sync_folder(folder_.parent_path());
  disk_.remove(deleted);
}

}  // namespace fanlog
