#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The small steps of reading text, which no locale changes.
namespace fanlog::ascii {

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
inline bool is_space(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }

inline std::string lower(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

inline std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

// Removes `prefix` from `text`, if it is there.
inline bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

inline bool skip(std::string_view& text, char letter) {
  if (!text.starts_with(letter)) return false;
  text.remove_prefix(1);
  return true;
}

// Removes up to `most_digits` digits, at most nine, and gives their number. Returns false if there are too few.
inline bool take_number(std::string_view& text, size_t fewest_digits, size_t most_digits, int32_t& number) {
  int32_t sum = 0;
  size_t count = 0;
  for (; count < most_digits && count < text.size() && is_digit(text[count]); ++count)
    sum = sum * 10 + (text[count] - '0');
  text.remove_prefix(count);
  number = sum;
  return count >= fewest_digits;
}

// Removes the digits at the front of `text` and returns them.
inline std::string_view take_digits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && is_digit(text[count])) ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

// Writes a byte at `out` for each pair of hexadecimal digits. Returns false if `digits` is anything else. It has no
// branch or table that depends on a digit, which is fast on random bytes and tells nothing of a secret key.
inline bool decode_hex(std::string_view digits, char* out) {
  unsigned invalid = digits.size() % 2;
  const auto value_of = [&](char letter) {
    const unsigned code = static_cast<unsigned char>(letter);
    invalid |= static_cast<unsigned>(code - '0' > 9) & static_cast<unsigned>((code | 0x20U) - 'a' > 5);
    return (code & 15U) + 9 * (code >> 6U);
  };
  for (size_t i = 0; i < digits.size() / 2; ++i) {
    const unsigned high = value_of(digits[2 * i]);
    out[i] = static_cast<char>(high << 4U | value_of(digits[2 * i + 1]));
  }
  return invalid == 0;
}

}  // namespace fanlog::ascii
