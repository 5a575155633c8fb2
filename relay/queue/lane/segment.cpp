#include "relay/queue/lane/segment.h"

#include "relay/queue/record.h"

namespace fanlog {
namespace {

constexpr size_t kSeekBlockBytes = size_t{64} << 10U;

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

}  // namespace

std::optional<FrameNumber> segment_of(const Segments& segments, FrameNumber frame) {
  const auto later = segments.upper_bound(frame);
  return later == segments.begin() ? std::nullopt : std::optional(std::prev(later)->first);
}

std::optional<StoredFrame> read_record(const File& file, std::optional<uint64_t> offset, FrameNumber number) {
  if (!offset) return std::nullopt;
  const auto header = decode_record_header(file.read(*offset, kRecordHeaderBytes), *offset);
  if (!header || header->number != number || header->size == 0 || header->size > kMaxFrameBytes) return std::nullopt;
  std::string bytes = file.read(*offset + kRecordHeaderBytes, header->size);
  if (checksum_of(bytes) != header->checksum) return std::nullopt;
  return StoredFrame{std::move(bytes), *offset + kRecordHeaderBytes + header->size};
}

Segments list_segments(FileSystem& disk, const FileSystem::Path& folder) {
  Segments segments;
  for (const FolderEntry& entry : disk.list(folder)) {
    if (const auto first = parse_segment_name(entry.name)) segments[*first] = {entry.size, entry.written_at};
  }
  return segments;
}

std::optional<StoredFrame> read_frame(const File& file, FrameNumber first, FrameNumber number,
                                      std::optional<uint64_t> hint) {
  if (auto frame = read_record(file, hint, number)) return frame;
  return read_record(file, seek(file, first, number), number);
}

std::string encode_segment(const std::vector<Frame>& frames) {
  std::string segment;
  for (const Frame& frame : frames) {
    const std::string_view bytes = frame.bytes();
    const FrameNumber number = frame.header().number;
    segment += encode_record_header({static_cast<uint32_t>(bytes.size()), number, number + 1, checksum_of(bytes)},
                                    segment.size());
    segment += bytes;
  }
  return segment;
}

}  // namespace fanlog
