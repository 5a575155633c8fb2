#include "scheme/binlog_position.h"

#include <algorithm>

#include "support/bytes.h"

namespace fanlog {
namespace {

constexpr char kOfCommit = 1;
constexpr size_t kPlaceBytes = sizeof(uint32_t) + sizeof(uint64_t);

void put_place(std::string& out, BinlogPlace place) {
  put_big_endian(out, place.file);
  put_big_endian(out, place.offset);
}

}  // namespace

// No transaction is shorter than 32 bytes, so the offset's last five bits tell nothing apart.
TransactionId transaction_at(BinlogPlace place) {
  constexpr unsigned kOffsetBits = 31;
  constexpr uint64_t kLastOffset = (uint64_t{1} << kOffsetBits) - 1;
  return TransactionId((uint64_t{place.file} << kOffsetBits) | std::min(place.offset >> 5U, kLastOffset));
}

SourcePosition position_at(BinlogPlace place) {
  SourcePosition position;
  put_place(position.bytes, place);
  return position;
}

BinlogPlace place_in(const SourcePosition& position) {
  if (position.empty()) return {};
  ByteReader reader(position.bytes);
  const auto file = reader.big_endian<uint32_t>();
  return {file, reader.big_endian<uint64_t>()};
}

void write_position(const BinlogCommit& commit, SourcePosition& position) {
  std::string& out = position.bytes;
  out.clear();
  put_place(out, commit.place);
  out += kOfCommit;
  put_sized(out, commit.file_name);
  put_varint(out, commit.server_id);
  out.append(commit.gtid);
}

std::optional<BinlogCommit> binlog_commit_of(const SourcePosition& position) {
  if (position.bytes.size() <= kPlaceBytes || position.bytes[kPlaceBytes] != kOfCommit) return std::nullopt;
  ByteReader reader(std::string_view(position.bytes).substr(kPlaceBytes + 1));
  BinlogCommit commit{.place = place_in(position), .file_name = reader.sized()};
  commit.server_id = static_cast<uint32_t>(reader.varint());
  commit.gtid = reader.rest();
  return commit;
}

}  // namespace fanlog
