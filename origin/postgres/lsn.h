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

inline Lsn to_lsn(std::string_view source_position) { return ByteReader(source_position).big_endian<Lsn>(); }

inline std::string lsn_text(Lsn lsn) { return fmt::format("{:X}/{:X}", lsn >> 32U, lsn & 0xffffffffU); }

}  // namespace fanlog
