#include "relay/queue/record.h"

#include <xxhash.h>

#include <charconv>

#include "support/bytes.h"
#include "support/formats.h"

namespace fanlog {
namespace {

constexpr size_t kCheckedHeaderBytes = kRecordHeaderBytes - sizeof(uint64_t);
constexpr std::string_view kSegmentSuffix = ".seg";

uint64_t header_checksum(std::string_view header, uint64_t offset) {
  return XXH3_64bits_withSeed(header.data(), kCheckedHeaderBytes, offset);
}

}  // namespace

uint64_t checksum_of(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::string encode_record_header(const RecordHeader& header, uint64_t offset) {
  std::string bytes;
  bytes.reserve(kRecordHeaderBytes);
  bytes.append(kRecordMagic);
  put_big_endian(bytes, kQueueFormat);
  put_big_endian(bytes, header.size);
  put_big_endian(bytes, header.number);
  put_big_endian(bytes, header.synced);
  put_big_endian(bytes, header.checksum);
  put_big_endian(bytes, header_checksum(bytes, offset));
  return bytes;
}

std::optional<RecordHeader> decode_record_header(std::string_view bytes, uint64_t offset) {
  if (bytes.size() < kRecordHeaderBytes) return std::nullopt;
  ByteReader reader(bytes);
  if (reader.take(kRecordMagic.size()) != kRecordMagic) return std::nullopt;
  const uint8_t format = reader.byte();
  RecordHeader header;
  header.size = reader.big_endian<uint32_t>();
  header.number = FrameNumber(reader.big_endian<uint64_t>());
  header.synced = FrameNumber(reader.big_endian<uint64_t>());
  header.checksum = reader.big_endian<uint64_t>();
  if (reader.big_endian<uint64_t>() != header_checksum(bytes, offset)) return std::nullopt;
  if (format != kQueueFormat) throw Error("the queue has format {}; run the later Fanlog that wrote it", format);
  return header;
}

std::string segment_name(FrameNumber first) { return fmt::format("{:020}{}", first, kSegmentSuffix); }

std::optional<FrameNumber> parse_segment_name(std::string_view name) {
  if (!name.ends_with(kSegmentSuffix)) return std::nullopt;
  return std::optional<FrameNumber>(parse_number(name.substr(0, name.size() - kSegmentSuffix.size())));
}

std::optional<uint64_t> parse_number(std::string_view digits) {
  uint64_t number = 0;
  const char* end = digits.data() + digits.size();
  const std::from_chars_result result = std::from_chars(digits.data(), end, number);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return number;
}

std::string wrap_note(std::string_view contents) {
  std::string bytes;
  put_big_endian(bytes, kQueueFormat);
  put_big_endian(bytes, checksum_of(contents));
  return bytes.append(contents);
}

std::optional<std::string> unwrap_note(std::string_view bytes) {
  ByteReader reader(bytes);
  if (bytes.size() < 1 + sizeof(uint64_t) || reader.byte() != kQueueFormat) return std::nullopt;
  const auto checksum = reader.big_endian<uint64_t>();
  if (checksum != checksum_of(reader.rest())) return std::nullopt;
  return std::string(reader.rest());
}

}  // namespace fanlog
