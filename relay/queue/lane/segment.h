#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheme/frames/frame.h"
#include "support/runtime/file_system.h"

// One file of a lane.
namespace fanlog {

struct Segment {
  uint64_t size = 0;
  // When it was last written, in microseconds since 1970; 0 if that is not known yet.
  int64_t written_at = 0;
};

// Segments are known by their first frame. Each is read up to where the next begins.
using Segments = std::map<FrameNumber, Segment>;

Segments list_segments(FileSystem& disk, const FileSystem::Path& folder);

// The first frame of the last segment that begins no later than `frame`.
std::optional<FrameNumber> segment_of(const Segments& segments, FrameNumber frame);

// A reader's place in a lane.
struct LaneCursor {
  FrameNumber number = 0;
  // If `segment` holds the frame, its record is likely to start at `offset`.
  std::optional<FrameNumber> segment;
  uint64_t offset = 0;
};

struct StoredFrame {
  std::string bytes;
  // Where the next record starts.
  uint64_t end = 0;
};

// Nothing unless frame `number` is there, whole, at `offset`.
std::optional<StoredFrame> read_record(const File& file, std::optional<uint64_t> offset, FrameNumber number);

// Reads frame `number` of the segment that begins with `first`. It looks at `hint` before it searches. Nothing if the
// frame, or a header on the way to it, is damaged.
std::optional<StoredFrame> read_frame(const File& file, FrameNumber first, FrameNumber number,
                                      std::optional<uint64_t> hint);

// Encodes a whole segment whose records say that its frames are synced. The file must therefore be synced before it is
// given its final name.
std::string encode_segment(const std::vector<Frame>& frames);

}  // namespace fanlog
