#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Bytes are held in std::string and seen through std::string_view.
namespace fanlog {

inline void put_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7U) out.push_back(static_cast<char>(value | 0x80U));
  out.push_back(static_cast<char>(value));
}

inline void put_signed_varint(std::string& out, int64_t value) {
  put_varint(out, (static_cast<uint64_t>(value) << 1U) ^ (value < 0 ? ~uint64_t{0} : 0));
}

inline void put_sized(std::string& out, std::string_view bytes) {
  put_varint(out, bytes.size());
  out.append(bytes);
}

template <typename Unsigned>
void put_big_endian(std::string& out, Unsigned value) {
  for (size_t i = sizeof value; i-- > 0;) out.push_back(static_cast<char>(value >> (8 * i)));
}

// Reads what the functions above wrote. Throws an Error when the bytes end early.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view take(size_t count) {
    if (count > rest_.size()) throw_cut_short();
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }

  uint8_t byte() { return static_cast<uint8_t>(take(1)[0]); }

  uint64_t varint() {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint64_t next = byte();
      value |= (next & 0x7fU) << shift;
      if (next < 0x80) return value;
    }
    throw_cut_short();
  }

  int64_t signed_varint() {
    const uint64_t value = varint();
    return static_cast<int64_t>((value >> 1U) ^ (0 - (value & 1U)));
  }

  std::string_view sized() { return take(varint()); }

  template <typename Unsigned>
  Unsigned big_endian() {
    uint64_t value = 0;
    for (const char next : take(sizeof(Unsigned))) value = (value << 8U) | static_cast<uint8_t>(next);
    return static_cast<Unsigned>(value);
  }

  std::string_view zero_terminated() {
    const std::string_view text = take(rest_.find('\0'));
    take(1);
    return text;
  }

 private:
  [[noreturn]] static void throw_cut_short();

  std::string_view rest_;
};

std::string to_hex(std::string_view bytes);

// Throws an Error unless `hex` is pairs of hexadecimal digits.
std::string from_hex(std::string_view hex);

}  // namespace fanlog
