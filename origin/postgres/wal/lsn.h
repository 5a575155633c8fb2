#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "scheme/ids.h"
#include "support/bytes.h"

namespace fanlog::pg_source {

// A position in PostgreSQL's log.
using Lsn = Tagged<struct LsnTag>;

// PostgreSQL counts time from the year 2000.
constexpr int64_t kMicrosecondsFrom1970To2000 = 946'684'800'000'000;

inline SourcePosition to_source_position(Lsn lsn) {
  std::string bytes;
  put_big_endian(bytes, lsn.value());
  return {bytes};
}

// A frame's position: how far the log is read, then where the last commit in it ended.
inline SourcePosition to_source_position(Lsn read, Lsn last_commit) {
  SourcePosition position;
  position.bytes.reserve(2 * sizeof(Lsn));
  put_big_endian(position.bytes, read.value());
  put_big_endian(position.bytes, last_commit.value());
  return position;
}

// Returns 0 if the position does not say.
inline Lsn last_commit_of(const SourcePosition& source_position) {
  const std::string_view bytes = source_position.bytes;
  return Lsn(bytes.size() < 2 * sizeof(Lsn) ? 0 : ByteReader(bytes.substr(sizeof(Lsn))).big_endian<uint64_t>());
}

inline Lsn to_lsn(const SourcePosition& source_position) {
  return Lsn(ByteReader(source_position.bytes).big_endian<uint64_t>());
}

inline std::string lsn_text(Lsn lsn) { return fmt::format("{:X}/{:X}", lsn >> 32U, lsn & 0xffffffffU); }

}  // namespace fanlog::pg_source
