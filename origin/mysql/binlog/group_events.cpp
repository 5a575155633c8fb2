#include "origin/mysql/binlog/group_events.h"

#include <bit>

#include "origin/mysql/values/packed_reader.h"

namespace fanlog::mysql_source {
namespace {

void read_mysql_start(ByteReader reader, GroupStart& start) {
  constexpr size_t kLogicalClockBytes = 17;
  constexpr size_t kTimeBytes = 7;
  // It is set in the time of the commit on this server if that on the first server follows.
  constexpr uint64_t kHasOriginalTime = uint64_t{1} << 55U;
  reader.byte();
  std::array<char, 16>& uuid = start.gtid.series.uuid;
  reader.take(uuid.size()).copy(uuid.data(), uuid.size());
  start.gtid.number = take_little<uint64_t>(reader);
  reader.take(kLogicalClockBytes);
  auto time = take_little<uint64_t>(reader, kTimeBytes);
  if ((time & kHasOriginalTime) != 0) time = take_little<uint64_t>(reader, kTimeBytes);
  if (time != 0) start.time = static_cast<int64_t>(time);
}

// The trailing ones of the first byte count the bytes that follow, and the number is in the bits above them.
uint64_t take_serialized(ByteReader& reader) {
  const auto more = static_cast<size_t>(std::countr_one(ByteReader(reader).byte()));
  const std::string_view bytes = reader.take(more + 1);
  return more == 8 ? little_endian(bytes.substr(1)) : little_endian(bytes) >> (more + 1);
}

// A version, a size and the last id that a reader must know, and then fields in the order of their ids.
void read_tagged_start(ByteReader reader, GroupStart& start) {
  enum Field : uint8_t { kUuid = 1, kNumber = 2, kTag = 3, kTime = 6, kOriginalTime = 7 };
  if (const uint64_t version = take_serialized(reader); version != 1) {
    throw Error("a tagged GTID has the unknown version {}", version);
  }
  take_serialized(reader);
  take_serialized(reader);
  while (!reader.done()) {
    const uint64_t field = take_serialized(reader);
    if (field > kOriginalTime) return;
    if (field == kUuid) {
      for (char& byte : start.gtid.series.uuid) byte = static_cast<char>(take_serialized(reader));
      continue;
    }
    const uint64_t number = take_serialized(reader);
    // A signed number has its sign in the lowest bit.
    if (field == kNumber) start.gtid.number = number >> 1U;
    if (field == kTag) start.gtid.series.tag = reader.take(number);
    if (field >= kTime && number != 0) start.time = static_cast<int64_t>(number);
  }
}

void read_mariadb_start(ByteReader reader, GroupStart& start) {
  enum Flag : uint8_t { kStandalone = 1, kHasCommitId = 2, kPreparesXa = 64, kCompletesXa = 128 };
  enum ExtraFlag : uint8_t { kStartsAlter = 2, kUndoesAlter = 8 };
  start.gtid.number = take_little<uint64_t>(reader);
  start.gtid.domain = take_little<uint32_t>(reader);
  const uint8_t flags = reader.byte();
  start.is_transaction = (flags & kStandalone) == 0;
  start.prepares_xa = (flags & kPreparesXa) != 0;
  if ((flags & (kPreparesXa | kCompletesXa)) != 0) return;
  if ((flags & kHasCommitId) != 0) reader.take(sizeof(uint64_t));
  start.is_void = !reader.done() && (reader.byte() & (kStartsAlter | kUndoesAlter)) != 0;
}

}  // namespace

GroupStart parse_group_start(const LogEvent& event) {
  GroupStart start{.time = int64_t{event.time} * 1'000'000};
  if (event.type == EventType::MariaDbGtid) {
    start.gtid.is_mariadb = true;
    start.gtid.server = event.server_id;
    read_mariadb_start(ByteReader(event.body), start);
  } else {
    (event.type == EventType::Gtid ? read_mysql_start : read_tagged_start)(ByteReader(event.body), start);
  }
  return start;
}

XaPrepare parse_xa_prepare(const LogEvent& event) {
  ByteReader reader(event.body);
  const bool is_one_phase = reader.byte() != 0;
  const auto format = take_little<int32_t>(reader);
  const auto global_size = take_little<uint32_t>(reader);
  const auto branch_size = take_little<uint32_t>(reader);
  const std::string_view global = reader.take(global_size);
  return {is_one_phase, xid_text(global, reader.take(branch_size), format)};
}

std::string xid_text(std::string_view global, std::string_view branch, int64_t format) {
  return fmt::format("x'{}',x'{}',{}", to_hex(global), to_hex(branch), format);
}

}  // namespace fanlog::mysql_source
