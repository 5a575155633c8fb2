#include "relay/proposals/run.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <tuple>
#include <vector>

#include "support/bytes.h"
#include "support/error.h"
#include "support/log.h"

namespace fanlog {
namespace {

constexpr uint64_t kSegmentHeadBytes = sizeof(uint64_t);
constexpr uint64_t kProposalSegmentBytes = uint64_t{1} << 20U;

// The sink, the run, the offset and the size.
using FoundSegment = std::tuple<std::string, uint64_t, uint64_t, uint64_t>;

std::optional<FoundSegment> parse_segment(const FolderEntry& entry) {
  const std::string& name = entry.name;
  const size_t dot = name.find('.');
  if (dot == std::string::npos || entry.size <= kSegmentHeadBytes) return std::nullopt;
  uint64_t id = 0;
  uint64_t offset = 0;
  const char* end = name.data() + name.size();
  const char* rest = std::from_chars(name.data() + dot + 1, end, id).ptr;
  if (rest != end) std::from_chars(rest + 1, end, offset);
  const std::string sink = name.substr(0, dot);
  if (name != fmt::format("{}.{}.{}", sink, id, offset)) return std::nullopt;
  return FoundSegment{sink, id, offset, entry.size - kSegmentHeadBytes};
}

std::string segment_head(uint64_t first) {
  std::string head;
  put_big_endian(head, first);
  return head;
}

}  // namespace

ProposalRun::ProposalRun(FileSystem& disk, FileSystem::Path folder, std::string sink)
    : disk_(&disk), folder_(std::move(folder)), sink_(std::move(sink)) {}

std::map<std::string, ProposalRun> ProposalRun::recover(FileSystem& disk, const FileSystem::Path& folder) {
  std::vector<FoundSegment> found;
  for (const FolderEntry& entry : disk.list(folder)) {
    if (std::optional<FoundSegment> segment = parse_segment(entry)) {
      found.push_back(std::move(*segment));
    } else {
      disk.remove(folder / entry.name);
    }
  }
  std::sort(found.begin(), found.end());
  std::map<std::string, ProposalRun> runs;
  for (const auto& [sink, id, offset, size] : found) {
    runs.try_emplace(sink, disk, folder, sink).first->second.add_segment(id, offset, size);
  }
  for (auto& [sink, run] : runs) run.read_first();
  return runs;
}

// Segments come in ascending order. One that a crash has cut off from those before it is deleted.
void ProposalRun::add_segment(uint64_t id, uint64_t offset, uint64_t size) {
  if (id != id_ || segments_.empty()) reset(id, offset);
  if (offset != written_) return remove(offset);
  segments_[offset] = size;
  written_ += size;
}

void ProposalRun::read_first() {
  const std::string head = open(segments_.begin()->first)->read(0, kSegmentHeadBytes);
  stored_first_ = ByteReader(head).big_endian<uint64_t>();
  if (stored_first_ > first_ && stored_first_ <= written_) release(stored_first_);
}

FileSystem::Path ProposalRun::path_of(uint64_t segment) const {
  return folder_ / fmt::format("{}.{}.{}", sink_, id_, segment);
}

std::unique_ptr<File> ProposalRun::open(uint64_t segment) const {
  std::unique_ptr<File> file = disk_->open(path_of(segment));
  if (!file) throw Error("{} is missing", path_of(segment).native());
  return file;
}

// A file that stays behind holds only proposals that may safely be sent again.
void ProposalRun::remove(uint64_t segment) {
  try {
    disk_->remove(path_of(segment));
  } catch (const Error& failure) {
    log::warning("{}", failure.what());
  }
}

void ProposalRun::reset(uint64_t id, uint64_t offset) {
  for (const auto& segment : segments_) remove(segment.first);
  segments_.clear();
  unwritten_ = {};
  unwritten_.shrink_to_fit();
  id_ = id;
  first_ = written_ = offset;
}

void ProposalRun::release(uint64_t offset) {
  if (offset <= first_) return;
  if (offset >= next()) return reset(id_, offset);
  first_ = offset;
  while (!segments_.empty() && segments_.begin()->first + segments_.begin()->second <= offset) {
    remove(segments_.begin()->first);
    segments_.erase(segments_.begin());
  }
  if (offset <= written_) return;
  unwritten_.erase(0, offset - written_);
  written_ = offset;
}

void ProposalRun::write() {
  if (!unwritten_.empty()) {
    const bool is_new = segments_.empty() || segments_.rbegin()->second >= kProposalSegmentBytes;
    const uint64_t segment = is_new ? written_ : segments_.rbegin()->first;
    if (is_new) disk_->make_folder(folder_);
    try {
      const std::unique_ptr<File> file = is_new ? disk_->create(path_of(segment)) : open(segment);
      if (is_new) file->write(0, segment_head(first_));
      file->write(kSegmentHeadBytes + written_ - segment, unwritten_);
    } catch (const Error&) {
      if (is_new) remove(segment);
      throw;
    }
    segments_[segment] += unwritten_.size();
    written_ += unwritten_.size();
    unwritten_ = {};
    unwritten_.shrink_to_fit();
  }
  if (segments_.empty() || stored_first_ == first_) return;
  open(segments_.begin()->first)->write(0, segment_head(first_));
  stored_first_ = first_;
}

std::string ProposalRun::read(uint64_t offset, size_t count) const {
  FANLOG_ASSERT(offset >= first_ && offset + count <= next());
  std::string bytes;
  const uint64_t end = offset + count;
  while (offset < std::min(end, written_)) {
    const auto& [segment, size] = *std::prev(segments_.upper_bound(offset));
    const size_t wanted = std::min(end, segment + size) - offset;
    const std::string part = open(segment)->read(kSegmentHeadBytes + offset - segment, wanted);
    if (part.size() != wanted) throw Error("{} is cut short", path_of(segment).native());
    bytes += part;
    offset += wanted;
  }
  if (offset < end) bytes.append(unwritten_, offset - written_, end - offset);
  return bytes;
}

}  // namespace fanlog
