#include "relay/queue/lane.h"

#include <algorithm>
#include <utility>

#include "relay/queue/record.h"
#include "relay/queue/recovery.h"

namespace fanlog {
namespace {

// Syncing a file that has grown also commits the file system's journal. So small frames, whose sync is most of their
// latency, overwrite zeros that were written ahead. For large ones that would only double the writing.
constexpr size_t kSmallFrameBytes = size_t{16} << 10U;

constexpr size_t kSeekBlockBytes = size_t{64} << 10U;
// About what a parsed frame takes in memory beside its bytes.
constexpr size_t kCachedFrameOverhead = 1024;

// Where the record of `wanted` starts in a segment. Nothing if a header on the way is damaged.
std::optional<uint64_t> seek(const File& file, FrameNumber first, FrameNumber wanted) {
  std::string block;
  uint64_t block_offset = 0;
  uint64_t offset = 0;
  for (FrameNumber number = first; number < wanted; ++number) {
    if (offset + kRecordHeaderBytes > block_offset + block.size()) {
      block_offset = offset;
      block = file.read(offset, kSeekBlockBytes);
    }
    const auto header = decode_record_header(std::string_view(block).substr(offset - block_offset), offset);
    if (!header || header->number != number) return std::nullopt;
    offset += kRecordHeaderBytes + header->size;
  }
  return offset;
}

std::optional<std::string> read_record(const File& file, uint64_t offset, FrameNumber number) {
  const auto header = decode_record_header(file.read(offset, kRecordHeaderBytes), offset);
  if (!header || header->number != number || header->size == 0 || header->size > kMaxFrameBytes) return std::nullopt;
  std::string bytes = file.read(offset + kRecordHeaderBytes, header->size);
  if (checksum_of(bytes) != header->checksum) return std::nullopt;
  return bytes;
}

}  // namespace

Lane::Lane(FileSystem& disk, FileSystem::Path folder, Limits limits)
    : disk_(disk), folder_(std::move(folder)), limits_(limits) {
  disk_.make_folder(folder_);
  RecoveredLane recovered = recover_lane(disk_, folder_);
  segments_ = std::move(recovered.segments);
  if (segments_.empty()) return;

  const FrameNumber last = segments_.rbegin()->first;
  newest_ = {recovered.next - 1, last, recovered.newest_offset};
  Cursor cursor = newest_;
  note_newest(read_from_disk(cursor, last));
  summary_.first = segments_.begin()->first;
  summary_.synced = summary_.next;
  tail_ = disk_.open(folder_ / segment_name(last));
  tail_end_ = cursor.offset;
  write_mark();
}

std::optional<LaneSummary> Lane::summary() const {
  const std::lock_guard lock(mutex_);
  if (segments_.empty()) return std::nullopt;
  return summary_;
}

std::optional<Frame> Lane::newest() const {
  std::unique_lock lock(mutex_);
  if (segments_.empty()) return std::nullopt;
  Cursor cursor = newest_;
  lock.unlock();
  return read(cursor);
}

uint64_t Lane::disk_bytes() const {
  const std::lock_guard lock(mutex_);
  uint64_t bytes = 0;
  for (const auto& [first, size] : segments_) bytes += size;
  return bytes;
}

std::optional<Frame> Lane::read(Cursor& cursor) const {
  std::unique_lock lock(mutex_);
  if (segments_.empty() || cursor.number >= summary_.next) return std::nullopt;
  if (cursor.number < summary_.first) {
    throw FrameLost("frame {} is no longer in {}, which starts at {}", cursor.number, folder_.native(), summary_.first);
  }
  if (const uint64_t age = summary_.next - cursor.number; age <= cache_.size()) {
    const Cached& cached = cache_[cache_.size() - age];
    cursor = cached.after;
    return cached.frame;
  }
  const FrameNumber segment = std::prev(segments_.upper_bound(cursor.number))->first;
  lock.unlock();
  return read_from_disk(cursor, segment);
}

// The file is opened for each frame, so that a reader holds no descriptor.
Frame Lane::read_from_disk(Cursor& cursor, FrameNumber segment) const {
  const FileSystem::Path path = folder_ / segment_name(segment);
  const std::unique_ptr<File> file = disk_.open(path);
  if (!file) throw FrameLost("frame {} is gone with {}", cursor.number, path.native());
  const auto offset = cursor.segment == segment ? cursor.offset : seek(*file, segment, cursor.number);
  std::optional<std::string> bytes = offset ? read_record(*file, *offset, cursor.number) : std::nullopt;
  if (!bytes) throw FrameLost("frame {} in {} is damaged or gone", cursor.number, path.native());
  cursor = {cursor.number + 1, segment, *offset + kRecordHeaderBytes + bytes->size()};
  return Frame::parse(std::move(*bytes));
}

bool Lane::append(const Frame& frame) {
  const FrameNumber number = frame.header().number;
  const std::lock_guard lock(mutex_);
  throw_if_failed();
  const bool first = segments_.empty();
  if (!first && !follows(frame.header())) return false;
  try {
    if (first) summary_.first = summary_.next = summary_.synced = number;
    if (first || tail_end_ >= limits_.segment_bytes) start_segment(number);
    write_record(frame);
  } catch (const Error& failure) {
    failure_ = failure.what();
    throw;
  }
  note_newest(frame);
  remember(frame);
  return true;
}

bool Lane::follows(const FrameHeader& header) const {
  return !summary_.complete && !summary_.abandoned && header.number == summary_.next &&
         header.epoch == summary_.epoch && header.previous == newest_hash_;
}

void Lane::start_segment(FrameNumber first) {
  tail_ = disk_.create(folder_ / segment_name(first));
  tail_end_ = 0;
  // Recovery could not notice that a crash took the very first segment and left the second.
  if (segments_.empty()) disk_.sync_folder(folder_);
  folder_unsynced_ = !segments_.empty();
  segments_[first] = 0;
}

void Lane::write_record(const Frame& frame) {
  const std::string_view bytes = frame.bytes();
  const FrameNumber number = frame.header().number;
  auto& [segment, file_size] = *segments_.rbegin();
  const uint64_t end = tail_end_ + kRecordHeaderBytes + bytes.size();
  std::string record = encode_record_header(
      {static_cast<uint32_t>(bytes.size()), number, summary_.synced, checksum_of(bytes)}, tail_end_);
  if (bytes.size() < kSmallFrameBytes) {
    record.append(bytes);
    const bool grows = end + kRecordHeaderBytes > file_size;
    if (grows) record.append(limits_.zeros_ahead, '\0');
  } else {
    tail_->write(tail_end_ + kRecordHeaderBytes, bytes);
  }
  tail_->write(tail_end_, record);
  file_size = std::max({file_size, end, tail_end_ + record.size()});
  newest_ = {number, segment, tail_end_};
  tail_end_ = end;
  if (unsynced_files_.empty() || unsynced_files_.back() != tail_) unsynced_files_.push_back(tail_);
}

// Without it, damage to the frames of the last sync would pass for a torn write. The next record overwrites it.
void Lane::write_mark() {
  tail_->write(tail_end_, encode_record_header({0, summary_.next, summary_.synced, 0}, tail_end_));
  if (summary_.complete && summary_.synced == summary_.next) tail_.reset();
}

void Lane::note_newest(const Frame& frame) {
  const FrameHeader& header = frame.header();
  newest_hash_ = frame.hash();
  summary_.next = header.number + 1;
  summary_.complete = header.ends_lane;
  summary_.epoch = header.epoch;
  summary_.total_bytes = header.total_bytes;
  summary_.total_changes = header.total_changes;
  summary_.commit_time = header.commit_time;
  // A closing frame need not repeat them.
  if (!summary_.addressees || (!header.addressees.empty() && *summary_.addressees != header.addressees)) {
    summary_.addressees = std::make_shared<const Audience>(header.addressees);
  }
}

void Lane::remember(const Frame& frame) {
  cache_.push_back({frame, {summary_.next, newest_.segment, tail_end_}});
  cached_bytes_ += frame.bytes().size() + kCachedFrameOverhead;
  while (cached_bytes_ > limits_.cache_bytes) {
    cached_bytes_ -= cache_.front().frame.bytes().size() + kCachedFrameOverhead;
    cache_.pop_front();
  }
}

bool Lane::sync() {
  const std::lock_guard one_sync(sync_mutex_);
  std::unique_lock lock(mutex_);
  throw_if_failed();
  if (unsynced_files_.empty()) return false;
  const FrameNumber goal = summary_.next;
  const std::vector<std::shared_ptr<File>> files = std::exchange(unsynced_files_, {});
  const bool with_folder = std::exchange(folder_unsynced_, false);
  lock.unlock();
  try {
    for (const std::shared_ptr<File>& file : files) file->sync();
    if (with_folder) disk_.sync_folder(folder_);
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

bool Lane::oldest_segment_is_before(FrameNumber frame) const {
  if (segments_.size() < 2) return false;
  const FrameNumber second = std::next(segments_.begin())->first;
  return second <= frame && second < summary_.synced;
}

bool Lane::can_trim(FrameNumber before) const {
  const std::lock_guard lock(mutex_);
  return oldest_segment_is_before(before);
}

void Lane::trim(FrameNumber before) {
  const std::lock_guard one_trim(trim_mutex_);
  std::unique_lock lock(mutex_);
  while (oldest_segment_is_before(before)) {
    const FrameNumber oldest = segments_.begin()->first;
    segments_.erase(oldest);
    summary_.first = segments_.begin()->first;
    lock.unlock();
    // One at a time, so that a crash leaves no hole.
    disk_.remove(folder_ / segment_name(oldest));
    disk_.sync_folder(folder_);
    lock.lock();
  }
}

void Lane::destroy() {
  const std::scoped_lock idle(sync_mutex_, trim_mutex_);
  {
    const std::lock_guard lock(mutex_);
    segments_.clear();
    unsynced_files_.clear();
    cache_.clear();
    tail_.reset();
  }
  const FileSystem::Path deleted = folder_.native() + std::string(kDeletedSuffix);
  disk_.rename(folder_, deleted);
  disk_.sync_folder(folder_.parent_path());
  disk_.remove(deleted);
}

}  // namespace fanlog
