#include "origin/mysql/capture/dump.h"

#include "origin/mysql/values/packed_reader.h"
#include "support/runtime/runtime.h"

namespace fanlog::mysql_source {
namespace {

constexpr uint8_t kBinlogDump = 0x12;
constexpr uint8_t kBinlogDumpGtid = 0x1e;
constexpr uint16_t kEndsWithLog = 1;
constexpr uint32_t kFirstOffset = 4;

// The server ends any other dump with the same id, so it must be one that no replica has.
uint32_t random_server_id() { return static_cast<uint32_t>(runtime().random_id()) | 0x80000000U; }

}  // namespace

// The server gives a reader up if it takes nothing for net_write_timeout, as while the origin's queue is full.
Dump::Dump(std::unique_ptr<mysql::Connection> connection) : connection_(std::move(connection)) {
  connection_->execute(
      "set @master_binlog_checksum = @@global.binlog_checksum, @source_binlog_checksum = @@global.binlog_checksum, "
      "@master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000, @mariadb_slave_capability = 4, "
      "net_write_timeout = 86400");
}

// In strict mode, MariaDB refuses a GTID that its log lacks, where it would else begin at the next higher number.
Dump Dump::after(std::unique_ptr<mysql::Connection> connection, const GtidState& state) {
  Dump dump(std::move(connection));
  if (dump.connection_->is_mariadb()) {
    dump.connection_->execute(
        fmt::format("set @slave_connect_state = {}, @slave_gtid_strict_mode = 1", mysql::quote_text(state.text())));
    dump.request("", kFirstOffset, 0);
    return dump;
  }
  const std::string gtids = state.for_dump();
  // The flags, the server's id, the size of a file's name, an offset, and the size of the GTIDs.
  std::string request;
  put_little(request, 0, 2);
  put_little(request, random_server_id(), 4);
  put_little(request, 0, 4);
  put_little(request, kFirstOffset, 8);
  put_little(request, gtids.size(), 4);
  dump.connection_->send_command(kBinlogDumpGtid, request + gtids);
  return dump;
}

Dump Dump::from(std::unique_ptr<mysql::Connection> connection, std::string_view file, uint32_t offset) {
  Dump dump(std::move(connection));
  dump.request(file, offset, kEndsWithLog);
  return dump;
}

void Dump::request(std::string_view file, uint32_t offset, uint16_t flags) {
  std::string request;
  put_little(request, offset, 4);
  put_little(request, flags, 2);
  put_little(request, random_server_id(), 4);
  connection_->send_command(kBinlogDump, request.append(file));
}

std::optional<LogEvent> Dump::poll(std::chrono::milliseconds patience) {
  const std::optional<std::string_view> packet = connection_->poll_packet(patience);
  if (!packet) return std::nullopt;
  if (!packet->starts_with('\0')) throw Unavailable("it has ended the dump of its binary log");
  return framer_.frame(packet->substr(1));
}

}  // namespace fanlog::mysql_source
