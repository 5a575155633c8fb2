#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "support/bytes.h"

namespace fanlog {

// A position in PostgreSQL's log.
using Lsn = uint64_t;

// PostgreSQL counts time from the year 2000.
constexpr int64_t kMicrosecondsFrom1970To2000 = 946'684'800'000'000;

inline std::string to_source_position(Lsn lsn) {
  std::string bytes;
  put_big_endian(bytes, lsn);
  return bytes;
}

// A frame's position: how far the log is read, then where the last commit in it ended.
inline std::string to_source_position(Lsn read, Lsn last_commit) {
  return to_source_position(read) + to_source_position(last_commit);
}

// 0 if the position does not say.
inline Lsn last_commit_of(std::string_view source_position) {
  return source_position.size() < 2 * sizeof(Lsn) ? 0
                                                  : ByteReader(source_position.substr(sizeof(Lsn))).big_endian<Lsn>();
}

inline Lsn to_lsn(std::string_view source_position) { return ByteReader(source_position).big_endian<Lsn>(); }

inline std::string lsn_text(Lsn lsn) { return fmt::format("{:X}/{:X}", lsn >> 32U, lsn & 0xffffffffU); }

}  // namespace fanlog
