// What a MySQL or MariaDB source sends: the events of its binary log, binary JSON, and GTIDs.

#include <zlib.h>
#include <zstd.h>

#include <numeric>

#include "origin/mysql/binlog/compression.h"
#include "origin/mysql/binlog/group_events.h"
#include "origin/mysql/binlog/rows.h"
#include "origin/mysql/binlog/statement.h"
#include "origin/mysql/capture/stream_position.h"
#include "origin/mysql/values/binary_json.h"
#include "origin/mysql/values/packed_reader.h"
#include "tests/fuzz/target.h"

namespace fanlog::fuzz {
namespace {

namespace binlog = mysql_source;
using binlog::EventType;

// A source whose collations name a character set of each kind, in which every code is the letter A.
std::string answer_for_charsets(const std::string& query) {
  if (query.starts_with("select max")) {
    constexpr std::array kNames{"utf8mb4", "latin1", "utf16", "utf32", "sjis", "ujis", "gb18030"};
    return kNames[std::stoul(query.substr(query.find("id = ") + 5)) % kNames.size()];
  }
  std::string page;
  for (int code = 0; code < 256; ++code) page += "41,";
  return page;
}

class BinlogReader {
 public:
  void take(const binlog::LogEvent& event, bool is_packed = false) {
    const EventType type = event.type;
    if (binlog::starts_group(type)) gtids_.add(binlog::parse_group_start(event).gtid);
    if (type == EventType::Query || type == EventType::CompressedQuery) binlog::parse_statement(event, framer.format());
    if (type == EventType::XaPrepare) binlog::parse_xa_prepare(event);
    if (type == EventType::Rotate) binlog::parse_rotation(event);
    if (type == EventType::TableMap) map_ = binlog::parse_table_map(event.body, framer.format().is_mariadb);
    if (binlog::operation_of(type)) take_rows(event);
    if (type == EventType::TransactionPayload && !is_packed) {
      binlog::unpack_transaction(event, [this](const binlog::LogEvent& inner, bool /*is_last*/) { take(inner, true); });
    }
  }

  binlog::EventFramer framer;

 private:
  // A column's name chooses its form.
  void take_rows(const binlog::LogEvent& event) {
    static binlog::Charsets charsets(answer_for_charsets);
    std::vector<size_t> columns(map_.columns.size());
    std::iota(columns.begin(), columns.end(), 0);
    std::vector<binlog::ValueFormat> formats;
    for (binlog::LoggedColumn& column : map_.columns) {
      column.collation %= 64;
      formats.push_back({column.name.empty() ? binlog::Form::Bytes : static_cast<binlog::Form>(column.name[0] & 15)});
    }
    binlog::RowDecoder decoder(map_, columns, formats, charsets);
    std::string inflated;
    const auto rows = binlog::RowsEvent::parse(event, inflated);
    for (ByteReader reader(rows.rows); !reader.done();) {
      decoder.take(rows, reader);
      std::string packed;
      for (const Cell cell : decoder.before()) put_cell(packed, cell);
      for (const Cell cell : decoder.after()) put_cell(packed, cell);
    }
  }

  binlog::TableMap map_;
  binlog::GtidState gtids_;
};

std::string binlog_event(uint8_t type, std::string_view body) {
  std::string bytes(4, '\1');
  bytes += static_cast<char>(type);
  binlog::put_little(bytes, 1, 4);
  binlog::put_little(bytes, binlog::LogEvent::kHeaderBytes + body.size(), 4);
  return bytes.append(6, '\0').append(body);
}

// The input is a run of types, each with a sized body.
void parse_binlog(std::string_view bytes) {
  BinlogReader reader;
  for (ByteReader input(bytes); !input.done();) {
    const uint8_t type = input.byte();
    const std::string event = binlog_event(type, input.sized());
    reader.take(reader.framer.frame(event));
  }
}

// The input is a sized document, and perhaps changes of it.
void parse_binary_json(std::string_view bytes) {
  ByteReader input(bytes);
  const std::string_view stored = input.sized();
  std::string text;
  input.done() ? binlog::append_json(text, stored) : binlog::append_changed_json(text, stored, input.rest());
}

void parse_gtids(std::string_view text) {
  const auto state = binlog::GtidState::parse(text, text.find(':') == std::string_view::npos);
  state.for_dump();
  binlog::StreamPosition::read(binlog::StreamPosition{.passed = state}.written()).passed.text();
}

void parse_binlog_position(std::string_view bytes) {
  const SourcePosition position{std::string(bytes)};
  if (!binlog_commit_of(position)) binlog::StreamPosition::read(position).dump_after().text();
}

std::string with_size(std::string_view bytes) {
  std::string sized;
  put_sized(sized, bytes);
  return sized;
}

std::string logged(EventType type, std::string_view body) { return static_cast<char>(type) + with_size(body); }

std::string format_event(std::string version) {
  version.resize(50);
  return logged(EventType::FormatDescription, from_hex("0400") + version + from_hex("00000000130000000000"));
}

std::string deflated(std::string_view raw) {
  std::string stored(compressBound(raw.size()), '\0');
  uLongf size = stored.size();
  compress(reinterpret_cast<Bytef*>(stored.data()), &size, reinterpret_cast<const Bytef*>(raw.data()), raw.size());
  return std::string{'\x81', static_cast<char>(raw.size())} + stored.substr(0, size);
}

// {"a": [1, 0.50], "b": "x"}
std::string sample_binary_json() {
  return from_hex(
      "0002002600"
      "1200010013000100"
      "0214000c2400"
      "6162"
      "02001000"
      "0501000f0a00"
      "f60403028032"
      "0178");
}

// An INT, a DECIMAL(5,2), a DATETIME(3), a TIME(1), a VARCHAR, an ENUM, a BINARY(4) and a JSON.
std::string sample_table_map() {
  return from_hex(
      "010000000000"
      "0100"
      "016400"
      "017400"
      "0803f612130ffefef5"
      "0b"
      "0502"
      "03"
      "01"
      "1000"
      "f701"
      "fe04"
      "04"
      "ff"
      "010180"
      "0302013f"
      "0b0102"
      "06040102"
      "0061"
      "0410"
      "0160016101660165016801680169016a"
      "080100");
}

std::string sample_row_image(const std::string& json) {
  return from_hex(
             "00"
             "07000000"
             "800105"
             "99a5a4a0c50064"
             "7fffff9c"
             "02e941"
             "01"
             "01ff") +
         static_cast<char>(json.size()) + std::string(3, '\0') + json;
}

std::string sample_mysql_log() {
  const std::string row = sample_row_image(sample_binary_json());
  const std::string head = from_hex(
      "010000000000"
      "0100"
      "0200"
      "08"
      "ff");
  const std::string change = '\0' + with_size("$.a[last]") + with_size(from_hex("050200"));
  const std::string inner = binlog_event(19, sample_table_map()) + binlog_event(30, head + row);
  std::string stored(ZSTD_compressBound(inner.size()), '\0');
  stored.resize(ZSTD_compress(stored.data(), stored.size(), inner.data(), inner.size(), 1));
  return format_event("8.4.3") + logged(EventType::Gtid, std::string(49, '\2')) +
         logged(EventType::TaggedGtid, from_hex("020000"
                                                "0000"
                                                "02") +
                                           std::string(16, '\2') +
                                           from_hex("0404"
                                                    "060262")) +
         logged(EventType::Query, from_hex("0100000000000000"
                                           "01"
                                           "0000"
                                           "0900"
                                           "010000000000000000"
                                           "6400") +
                                      "BEGIN") +
         logged(EventType::TransactionPayload, from_hex("02010000") + stored) +
         logged(EventType::PartialUpdateRows, head + '\xff' + row + "\1\1" + sample_row_image(change)) +
         logged(EventType::XaPrepare, from_hex("00"
                                               "01000000"
                                               "01000000"
                                               "00000000"
                                               "78"));
}

std::string sample_mariadb_log() {
  const std::string head = from_hex(
      "010000000000"
      "0100"
      "08"
      "ff");
  return format_event("10.11.19-MariaDB-log") + logged(EventType::MariaDbGtid, std::string(19, '\0')) +
         logged(EventType::TableMap, sample_table_map()) +
         logged(EventType::DeleteRowsV1, head + sample_row_image("")) +
         logged(EventType::CompressedWriteRowsV1, head + deflated(sample_row_image(""))) +
         logged(EventType::Rotate, std::string(8, '\0') + "binlog.000002");
}

}  // namespace

Target binlog_target() {
  const std::string json = with_size(sample_binary_json());
  const std::string gtids = "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-3:5:blue:2";
  return {{"binlog", parse_binlog, {sample_mysql_log(), sample_mariadb_log()}},
          {"binary JSON", parse_binary_json, {json, json + '\2' + with_size("$.\"b\"")}},
          {"GTIDs", parse_gtids, {gtids, "0-1-5,2-9-1"}},
          {"position",
           parse_binlog_position,
           {binlog::StreamPosition{.passed = binlog::GtidState::parse(gtids, false)}.written().bytes}}};
}

}  // namespace fanlog::fuzz
