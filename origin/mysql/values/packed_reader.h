#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/bytes.h"
#include "support/error.h"

// The servers' ways of storing numbers. Each function throws an Error if the bytes end early.
namespace fanlog::mysql_source {

// Both take up to eight bytes.
inline uint64_t little_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (size_t i = bytes.size(); i-- > 0;) number = (number << 8U) | static_cast<uint8_t>(bytes[i]);
  return number;
}

inline uint64_t big_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (const char next : bytes) number = (number << 8U) | static_cast<uint8_t>(next);
  return number;
}

// Takes from one to eight bytes.
inline int64_t signed_little_endian(std::string_view bytes) {
  const size_t spare_bits = 64 - 8 * bytes.size();
  return static_cast<int64_t>(little_endian(bytes) << spare_bits) >> spare_bits;
}

template <typename Unsigned>
Unsigned take_little(ByteReader& reader, size_t size = sizeof(Unsigned)) {
  return static_cast<Unsigned>(little_endian(reader.take(size)));
}

inline void put_little(std::string& out, uint64_t number, size_t size) {
  for (; size > 0; --size, number >>= 8U) out += static_cast<char>(number);
}

// The protocol's length-encoded integer.
inline uint64_t take_packed(ByteReader& reader) {
  const uint8_t first = reader.byte();
  if (first < 251) return first;
  if (first == 251 || first == 255) throw Error("a length begins with the byte {}", first);
  return take_little<uint64_t>(reader, first == 252 ? 2 : (first == 253 ? 3 : 8));
}

inline std::string_view take_packed_string(ByteReader& reader) { return reader.take(take_packed(reader)); }

inline std::string_view take_bitmap(ByteReader& reader, size_t bits) { return reader.take(bits / 8 + (bits % 8 != 0)); }

inline bool has_bit(std::string_view bitmap, size_t index) {
  return ((static_cast<uint8_t>(bitmap[index / 8]) >> (index % 8)) & 1U) != 0;
}

}  // namespace fanlog::mysql_source
