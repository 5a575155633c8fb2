#include "origin/mysql/values/binary_json.h"

#include <sodium.h>

#include <bit>
#include <cmath>

#include "origin/mysql/values/packed_reader.h"
#include "origin/mysql/values/print.h"

namespace fanlog::mysql_source {
namespace {

enum JsonType : uint8_t {
  kJsonLiteral = 4,
  kJsonInt16 = 5,
  kJsonUint16 = 6,
  kJsonInt32 = 7,
  kJsonUint32 = 8,
  kJsonInt64 = 9,
  kJsonUint64 = 10,
  kJsonDouble = 11,
  kJsonString = 12,
  kJsonOpaque = 15,
};

// The server allows 100 levels.
constexpr int kMostJsonDepth = 150;

// The server writes the shortest digits, with an exponent only for the very small and for large whole numbers.
void append_json_double(std::string& out, double number) {
  if (!std::isfinite(number)) throw Error("a JSON number is not finite");
  std::array<char, 48> buffer;
  const auto print = [&](std::chars_format format) {
    return std::string_view(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number, format).ptr);
  };
  const std::string_view scientific = print(std::chars_format::scientific);
  const std::string_view mantissa = scientific.substr(0, scientific.find('e'));
  const int exponent = std::stoi(std::string(scientific.substr(mantissa.size() + 1)));
  if (exponent < -15 || (exponent >= 15 && number == std::trunc(number))) {
    out.append(mantissa).append(1, 'e');
    return append_number(out, exponent);
  }
  const std::string_view fixed = print(std::chars_format::fixed);
  out += fixed;
  if (fixed.find('.') == std::string_view::npos) out += ".0";
}

void append_json_time(std::string& out, Form form, std::string_view bytes) {
  ByteReader reader(bytes);
  const auto packed = take_little<uint64_t>(reader);
  const bool is_negative = static_cast<int64_t>(packed) < 0;
  const uint64_t magnitude = is_negative ? 0 - packed : packed;
  const auto microsecond = static_cast<uint32_t>(magnitude & 0xffffffU);
  Civil civil = (form == Form::Time ? unpack_time : unpack_date_time)(magnitude >> 24U, microsecond);
  civil.is_negative = is_negative;
  out += '"';
  append_civil(out, form, civil, Fraction::SixDigits);
  out += '"';
}

// The server breaks the line after 76 letters.
void append_base64(std::string& out, std::string_view bytes) {
  constexpr size_t kBytesInLine = 57;
  for (size_t at = 0; at < bytes.size(); at += kBytesInLine) {
    const std::string_view part = bytes.substr(at, kBytesInLine);
    std::array<char, 80> line;
    if (at > 0) out += "\\n";
    out += sodium_bin2base64(line.data(), line.size(), reinterpret_cast<const unsigned char*>(part.data()), part.size(),
                             sodium_base64_VARIANT_ORIGINAL);
  }
}

// A value of an SQL type that JSON lacks. It begins with the protocol's number for that type.
void append_opaque(std::string& out, ByteReader reader) {
  const uint8_t type = reader.byte();
  const std::string_view bytes = reader.sized();
  switch (type) {
    case 246: {
      ByteReader decimal(bytes);
      const uint8_t precision = decimal.byte();
      const uint8_t scale = decimal.byte();
      return append_decimal(out, decimal.take(decimal_size(precision, scale)), precision, scale);
    }
    case 10:
      return append_json_time(out, Form::Date, bytes);
    case 11:
      return append_json_time(out, Form::Time, bytes);
    case 7:
    case 12:
      return append_json_time(out, Form::DateTime, bytes);
    case 253:
      return append_json_string(out, bytes);
    default:
      out += fmt::format("\"base64:type{}:", type);
      append_base64(out, bytes);
      out += '"';
  }
}

void append_json_scalar(std::string& out, uint8_t type, ByteReader reader) {
  switch (type) {
    case kJsonLiteral: {
      constexpr std::array<std::string_view, 3> kLiterals{"null", "true", "false"};
      const uint8_t literal = reader.byte();
      if (literal >= kLiterals.size()) throw Error("a JSON value has the unknown literal {}", literal);
      out += kLiterals[literal];
      return;
    }
    case kJsonInt16:
    case kJsonInt32:
    case kJsonInt64:
      return append_number(out, signed_little_endian(reader.take(size_t{2} << ((type - kJsonInt16) / 2))));
    case kJsonUint16:
    case kJsonUint32:
    case kJsonUint64:
      return append_number(out, little_endian(reader.take(size_t{2} << ((type - kJsonUint16) / 2))));
    case kJsonDouble:
      return append_json_double(out, std::bit_cast<double>(take_little<uint64_t>(reader)));
    case kJsonString:
      return append_json_string(out, reader.sized());
    case kJsonOpaque:
      return append_opaque(out, reader);
    default:
      throw Error("a JSON value has the unknown type {}", type);
  }
}

}  // namespace

void append_json_string(std::string& out, std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kEscapes = "\"\\bfnrt";
  out += '"';
  size_t plain_from = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (static_cast<uint8_t>(letter) >= ' ' && letter != '"' && letter != '\\') continue;
    out.append(text, plain_from, i - plain_from).append(1, '\\');
    plain_from = i + 1;
    const size_t escape = kEscaped.find(letter);
    out += escape == std::string_view::npos ? fmt::format("u{:04x}", static_cast<int>(letter))
                                            : std::string(1, kEscapes[escape]);
  }
  out.append(text, plain_from).append(1, '"');
}

// A NOT NULL column that was given no value holds no bytes, and reads as null.
JsonValue JsonValue::of(std::string_view stored) {
  if (stored.empty()) return {kJsonLiteral, std::string_view("\0", 1)};
  return {static_cast<uint8_t>(stored.front()), stored.substr(1)};
}

// A container has its count and size, an entry for each key, an entry for each value, and then what the entries point
// to. Its numbers have two bytes, or four in a large one. A value that fits into such a number stands in its entry.
void JsonValue::for_each(const std::function<void(std::string_view, JsonValue)>& take) const {
  const size_t width = type % 2 == 0 ? 2 : 4;
  ByteReader head(bytes);
  const auto count = take_little<size_t>(head, width);
  const std::string_view whole = ByteReader(bytes).take(take_little<size_t>(head, width));
  const auto from_offset = [&](size_t offset) {
    ByteReader reader(whole);
    reader.take(offset);
    return reader.rest();
  };
  ByteReader keys(head.take(is_object() ? count * (width + 2) : 0));
  ByteReader values(head.take(count * (width + 1)));
  while (!values.done()) {
    std::string_view key;
    if (is_object()) {
      ByteReader at_key(from_offset(take_little<size_t>(keys, width)));
      key = at_key.take(take_little<uint16_t>(keys));
    }
    const uint8_t member_type = values.byte();
    const std::string_view entry = values.take(width);
    const bool is_inline = member_type >= kJsonLiteral && member_type <= (width == 2 ? kJsonUint16 : kJsonUint32);
    take(key, {member_type, is_inline ? entry : from_offset(little_endian(entry))});
  }
}

void JsonValue::append_to(std::string& out, size_t most_bytes, int depth) const {
  if (depth > kMostJsonDepth || out.size() > most_bytes) throw Error("the parts of a JSON value overlap");
  if (!is_object() && !is_array()) return append_json_scalar(out, type, ByteReader(bytes));
  out += is_object() ? '{' : '[';
  const size_t start = out.size();
  for_each([&](std::string_view key, JsonValue member) {
    if (out.size() > start) out += ", ";
    if (is_object()) {
      append_json_string(out, key);
      out += ": ";
    }
    member.append_to(out, most_bytes, depth + 1);
  });
  out += is_object() ? '}' : ']';
}

void append_json(std::string& out, std::string_view stored) {
  JsonValue::of(stored).append_to(out, out.size() + most_json_text(stored.size()));
}

}  // namespace fanlog::mysql_source
