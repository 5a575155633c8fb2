#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The events of a binary log. Every parser in this folder throws an Error if its bytes are malformed.
namespace fanlog::mysql_source {

// The servers' numbers. Those from 160 on are MariaDB's, and those from 30 to 42 MySQL's.
enum class EventType : uint8_t {
  Query = 2,
  Stop = 3,
  Rotate = 4,
  IntVar = 5,
  AppendBlock = 9,
  DeleteFile = 11,
  Rand = 13,
  UserVar = 14,
  FormatDescription = 15,
  Xid = 16,
  BeginLoadQuery = 17,
  ExecuteLoadQuery = 18,
  TableMap = 19,
  WriteRowsV1 = 23,
  UpdateRowsV1 = 24,
  DeleteRowsV1 = 25,
  Incident = 26,
  Heartbeat = 27,
  Ignorable = 28,
  RowsQuery = 29,
  WriteRows = 30,
  UpdateRows = 31,
  DeleteRows = 32,
  Gtid = 33,
  AnonymousGtid = 34,
  PreviousGtids = 35,
  TransactionContext = 36,
  ViewChange = 37,
  XaPrepare = 38,
  PartialUpdateRows = 39,
  TransactionPayload = 40,
  TaggedGtid = 42,
  AnnotateRows = 160,
  Checkpoint = 161,
  MariaDbGtid = 162,
  GtidList = 163,
  StartEncryption = 164,
  CompressedQuery = 165,
  CompressedWriteRowsV1 = 166,
  CompressedUpdateRowsV1 = 167,
  CompressedDeleteRowsV1 = 168,
  CompressedWriteRows = 169,
  CompressedUpdateRows = 170,
  CompressedDeleteRows = 171,
};

// It points into bytes that someone else keeps.
struct LogEvent {
  static constexpr size_t kHeaderBytes = 19;
  static constexpr uint16_t kThreadSpecific = 0x4;
  // A reader that does not know the event's type may pass over it.
  static constexpr uint16_t kIgnorable = 0x80;

  // Reads an event that has no checksum.
  static LogEvent parse(std::string_view bytes);

  // Seconds since 1970.
  uint32_t time = 0;
  EventType type = EventType::Stop;
  uint32_t server_id = 0;
  // What the header gives as the event's size.
  uint32_t size = 0;
  // The low 32 bits of the offset after the event. It is 0 where the server does not tell.
  uint32_t end = 0;
  uint16_t flags = 0;
  std::string_view body;
  // The header and the body.
  std::string_view bytes;
};

// What a file's first event says of the server that wrote it.
struct LogFormat {
  bool is_mariadb = false;
  // As in a version comment: 80403 for 8.4.3.
  uint32_t server_version = 0;
  bool has_checksums = false;
};

// Takes the events of one dump in order, and verifies and removes their checksums.
class EventFramer {
 public:
  LogEvent frame(std::string_view bytes);
  const LogFormat& format() const { return format_; }

 private:
  LogFormat format_;
};

// Says where the log goes on.
struct Rotation {
  std::string_view file;
  uint64_t offset = 0;
};
Rotation parse_rotation(const LogEvent& event);

}  // namespace fanlog::mysql_source
