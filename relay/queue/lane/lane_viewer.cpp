#include "relay/queue/lane/lane_viewer.h"

#include "relay/queue/record.h"

namespace fanlog {

std::optional<FrameNumber> LaneViewer::first_frame(FileSystem& disk, const FileSystem::Path& folder) {
  const Segments segments = list_segments(disk, folder);
  return segments.empty() ? std::nullopt : std::optional(segments.begin()->first);
}

std::optional<Frame> LaneViewer::next() {
  std::optional<StoredFrame> stored = file_ ? read_record(*file_, offset_, next_) : std::nullopt;
  if (!stored) stored = look_in_folder();
  if (!stored) return std::nullopt;
  Frame frame = Frame::parse(std::move(stored->bytes));
  if (previous_ && frame.header().previous != *previous_) {
    throw FrameLost("frame {} does not follow the last one: the queue has started over", next_);
  }
  previous_ = frame.hash();
  offset_ = stored->end;
  ++next_;
  return frame;
}

// The listing comes first, so a frame before a later segment was whole when it was read.
std::optional<StoredFrame> LaneViewer::look_in_folder() {
  const Segments segments = list_segments(disk_, folder_);
  const auto later = segments.upper_bound(next_);
  file_ = later == segments.begin() ? nullptr : disk_.open(folder_ / segment_name(std::prev(later)->first));
  if (!file_) throw FrameLost("the node has deleted frame {} before it was read", next_);
  const FrameNumber first = std::prev(later)->first;
  std::optional<StoredFrame> stored =
      segment_ == first ? read_record(*file_, offset_, next_) : read_frame(*file_, first, next_, std::nullopt);
  if (stored) segment_ = first;
  if (!stored && later != segments.end()) throw FrameLost("frame {} in {} is damaged or gone", next_, folder_.string());
  return stored;
}

}  // namespace fanlog
