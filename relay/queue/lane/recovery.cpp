#include "relay/queue/lane/recovery.h"

#include <algorithm>
#include <deque>

#include "relay/queue/record.h"
#include "support/log.h"

namespace fanlog {
namespace {

using Path = FileSystem::Path;

struct Scan {
  FrameNumber first = 0;
  // Where each record of the unbroken run from the segment's start begins, and where the run ends.
  std::vector<uint64_t> offsets;
  uint64_t end = 0;
  // The highest `synced` of any record header in the segment, including those beyond the unbroken run.
  FrameNumber synced = 0;

  FrameNumber next() const { return first + offsets.size(); }
};

Scan scan_segment(std::string_view bytes, FrameNumber first) {
  Scan scan{.first = first};
  while (const auto header = decode_record_header(bytes.substr(scan.end), scan.end)) {
    const std::string_view frame = bytes.substr(scan.end + kRecordHeaderBytes, header->size);
    const bool whole = header->size != 0 && frame.size() == header->size && checksum_of(frame) == header->checksum;
    if (!whole || header->number != scan.next()) break;
    scan.synced = std::max(scan.synced, header->synced);
    scan.offsets.push_back(scan.end);
    scan.end += kRecordHeaderBytes + header->size;
  }
  for (size_t at = bytes.find(kRecordMagic, scan.end); at != std::string_view::npos;
       at = bytes.find(kRecordMagic, at + 1)) {
    if (const auto header = decode_record_header(bytes.substr(at), at)) {
      scan.synced = std::max(scan.synced, header->synced);
    }
  }
  return scan;
}

// A failed sync can leave pages that read well but will never be written, so frames that are not known to be synced are
// written again.
void harden(FileSystem& disk, const Path& folder, const Scan& scan, FrameNumber synced) {
  const std::unique_ptr<File> file = disk.open(folder / segment_name(scan.first));
  FANLOG_ASSERT(file != nullptr);
  if (synced < scan.next()) {
    const uint64_t from = scan.offsets[std::max(synced, scan.first) - scan.first];
    file->write(from, file->read(from, scan.end - from));
  }
  file->truncate(scan.end);
  file->sync();
}

// Returns nothing if it had to cut off every segment that it read. The caller must then look at the earlier ones.
std::optional<RecoveredLane> recover_tail(FileSystem& disk, const Path& folder, OnDamage on_damage) {
  RecoveredLane lane{.segments = list_segments(disk, folder)};
  if (lane.segments.empty()) return lane;

  std::deque<Scan> scans;
  FrameNumber synced = 0;
  for (auto segment = lane.segments.rbegin(); segment != lane.segments.rend(); ++segment) {
    const std::string bytes = disk.read_file(folder / segment_name(segment->first)).value_or("");
    scans.push_front(scan_segment(bytes, segment->first));
    synced = std::max(synced, scans.front().synced);
    if (synced > segment->first) break;
  }

  size_t kept = 0;
  lane.next = scans.front().first;
  while (kept < scans.size() && scans[kept].first == lane.next && !scans[kept].offsets.empty()) {
    lane.next = scans[kept++].next();
  }
  if (synced > lane.next) {
    if (on_damage == OnDamage::Throw) throw FrameLost("frame {} in {} is damaged or gone", lane.next, folder.native());
    log::error("frame {} in {} is damaged or gone; it is fetched again with all after it. Check the disk", lane.next,
               folder.native());
  }

  // Segments are deleted from the end and one at a time, or a power cut could leave a later one to pass for the lane's
  // start.
  for (size_t i = scans.size(); i-- > kept;) {
    log::debug("cutting the torn segment {} from {}", scans[i].first, folder.native());
    disk.remove(folder / segment_name(scans[i].first));
    disk.sync_folder(folder);
    lane.segments.erase(scans[i].first);
  }
  for (size_t i = 0; i < kept; ++i) {
    harden(disk, folder, scans[i], synced);
    lane.segments[scans[i].first].size = scans[i].end;
    lane.newest_offset = scans[i].offsets.back();
  }
  disk.sync_folder(folder);
  if (kept == 0) return std::nullopt;
  return lane;
}

}  // namespace

RecoveredLane recover_lane(FileSystem& disk, const Path& folder, OnDamage on_damage) {
  while (true) {
    if (std::optional<RecoveredLane> lane = recover_tail(disk, folder, on_damage)) return std::move(*lane);
  }
}

}  // namespace fanlog
