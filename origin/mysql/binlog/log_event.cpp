#include "origin/mysql/binlog/log_event.h"

#include <zlib.h>

#include "origin/mysql/values/packed_reader.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_source {
namespace {

constexpr size_t kChecksumBytes = 4;

bool ends_in_checksum(std::string_view bytes) {
  if (bytes.size() < LogEvent::kHeaderBytes + kChecksumBytes) return false;
  const size_t size = bytes.size() - kChecksumBytes;
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), size) == little_endian(bytes.substr(size));
}

// The body ends in the kind of checksum and room for one, whether the file has checksums or not.
LogFormat parse_format(std::string_view body) {
  constexpr size_t kVersionBytes = 50;
  ByteReader reader(body);
  const auto layout = take_little<uint16_t>(reader);
  std::string_view version = reader.take(kVersionBytes);
  reader.take(sizeof(uint32_t));
  if (layout != 4 || reader.byte() != LogEvent::kHeaderBytes) throw Error("the binary log has an unknown layout");
  const auto checksum = static_cast<uint8_t>(body[body.size() - kChecksumBytes - 1]);
  if (checksum > 1) throw Error("the binary log has checksums of the unknown kind {}", checksum);
  LogFormat format{.is_mariadb = version.find("MariaDB") != std::string_view::npos, .has_checksums = checksum == 1};
  for (int part = 0; part < 3; ++part) {
    int32_t number = 0;
    ascii::take_number(version, 1, 2, number);
    ascii::skip(version, '.');
    format.server_version = format.server_version * 100 + static_cast<uint32_t>(number);
  }
  return format;
}

}  // namespace

LogEvent LogEvent::parse(std::string_view bytes) {
  ByteReader reader(bytes);
  return {.time = take_little<uint32_t>(reader),
          .type = static_cast<EventType>(reader.byte()),
          .server_id = take_little<uint32_t>(reader),
          .size = take_little<uint32_t>(reader),
          .end = take_little<uint32_t>(reader),
          .flags = take_little<uint16_t>(reader),
          .body = reader.rest(),
          .bytes = bytes};
}

LogEvent EventFramer::frame(std::string_view bytes) {
  LogEvent event = LogEvent::parse(bytes);
  if (event.size != bytes.size()) throw Error("an event of {} bytes came as {}", event.size, bytes.size());
  if (event.type == EventType::FormatDescription) {
    format_ = parse_format(event.body);
    return event;
  }
  // The server makes these up for a dump, also between two files that differ in whether they have checksums.
  const bool may_differ = event.type == EventType::Rotate || event.type == EventType::Heartbeat;
  if (!format_.has_checksums && !may_differ) return event;
  if (ends_in_checksum(bytes)) {
    event.body.remove_suffix(kChecksumBytes);
    event.bytes.remove_suffix(kChecksumBytes);
  } else if (!may_differ) {
    throw Error("an event does not match its checksum");
  }
  return event;
}

Rotation parse_rotation(const LogEvent& event) {
  ByteReader reader(event.body);
  const auto offset = take_little<uint64_t>(reader);
  return {reader.rest(), offset};
}

}  // namespace fanlog::mysql_source
