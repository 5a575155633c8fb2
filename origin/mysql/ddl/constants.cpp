#include "origin/mysql/ddl/constants.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "origin/mysql/ddl/collations.h"
#include "scheme/value.h"
#include "support/bytes.h"
#include "support/text/calendar.h"

namespace fanlog::mysql_source {
namespace {

using Stored = std::optional<std::string>;

constexpr std::string_view kZeroDate = "0000-00-00";
constexpr std::string_view kZeroMoment = "0000-00-00 00:00:00";
// No type that the server accepts has a larger size where a value is padded to it.
constexpr uint32_t kMostPaddedSize = 255;

std::string bytes_of_bits(std::string digits) {
  digits.insert(0, (8 - digits.size() % 8) % 8, '0');
  std::string bytes(digits.size() / 8, '\0');
  for (size_t i = 0; i < digits.size(); ++i) bytes[i / 8] = static_cast<char>(bytes[i / 8] << 1U | (digits[i] - '0'));
  return bytes;
}

// Rounds a number without an exponent to `scale` digits after the point, with halves away from zero.
Stored rounded(std::string_view text, size_t scale) {
  const bool is_negative = ascii::skip(text, '-');
  if (!is_negative) ascii::skip(text, '+');
  const std::string_view whole = ascii::take_digits(text);
  std::string fraction(ascii::skip(text, '.') ? ascii::take_digits(text) : "");
  if (!text.empty() || (whole.empty() && fraction.empty()) || scale > kMostPaddedSize) return std::nullopt;
  bool carries = fraction.size() > scale && fraction[scale] >= '5';
  fraction.resize(scale, '0');
  std::string digits = '0' + std::string(whole) + fraction;
  for (auto digit = digits.rbegin(); carries; ++digit) {
    carries = *digit == '9';
    *digit = carries ? '0' : static_cast<char>(*digit + 1);
  }
  const size_t first = digits.find_first_not_of('0');
  digits.erase(0, std::min(first, digits.size() - scale - 1));
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return is_negative && first != std::string::npos ? '-' + digits : digits;
}

Stored stored_float(const std::string& text, const NativeType& type) {
  const std::optional<double> number = value::parse_number<double>(text);
  if (!number || !std::isfinite(*number) || (*number == 0 && text.starts_with('-'))) return std::nullopt;
  // FLOAT(M,D) rounds in binary, which is sure to change nothing only for a whole number.
  if (type.scale && *number != std::trunc(*number)) return std::nullopt;
  if (type.name == "double") return value::float_text(*number);
  std::array<char, 32> buffer{};
  return std::string(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), static_cast<float>(*number)).ptr);
}

Stored stored_bits(const Literal& literal, const NativeType& type) {
  std::string bytes = literal.kind == Literal::Kind::Bytes ? literal.text : "";
  if (literal.kind != Literal::Kind::Bytes) {
    const auto number = value::parse_number<uint64_t>(literal.text);
    if (literal.kind != Literal::Kind::Number || !number) return std::nullopt;
    put_big_endian(bytes, *number);
  }
  bytes.erase(0, bytes.find_first_not_of('\0'));
  const size_t size = (std::min(type.size.value_or(1), kMostPaddedSize) + 7) / 8;
  if (bytes.size() > size) return std::nullopt;
  return value::bytes_text(std::string(size - bytes.size(), '\0') + bytes);
}

// Outside ASCII, a string reaches the column unchanged only from a session that speaks UTF-8 throughout. A few
// character sets give even ASCII other bytes or other meanings.
bool is_verbatim(std::string_view text, const DdlContext& context) {
  const std::string charset = charset_of(context.server.collation_name(context.statement.connection_collation));
  if (is_among(charset, "swe7 ucs2 utf16 utf16le utf32 binary")) return text.empty();
  if (is_ascii(text)) return charset_of(context.server.collation_name(context.statement.client_collation)) != "swe7";
  return context.statement.is_verbatim &&
         (charset == "utf8mb4" || (charset == "utf8mb3" && !has_wide_characters(text)));
}

Stored stored_text(std::string text, const NativeType& type) {
  const bool holds_all = is_among(type.charset, "utf8mb4 utf16 utf16le utf32");
  const bool holds_it = is_among(type.charset, "utf8mb3 ucs2") && !has_wide_characters(text);
  if (!holds_all && !holds_it && (!is_ascii(text) || is_among(type.charset, "swe7 sjis"))) return std::nullopt;
  if (type.name == "char") text.erase(text.find_last_not_of(' ') + 1);
  // The server cuts surplus spaces off without an error.
  const auto characters =
      std::ranges::count_if(text, [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80; });
  const bool is_too_long = type.size ? characters > *type.size : text.size() > kMostPaddedSize;
  if (text.ends_with(' ') && is_too_long) return std::nullopt;
  return text;
}

// Only a strict mode refuses labels that the collation takes for equal. A value then becomes the first of those.
bool may_have_equal_labels(const NativeType& type, const DdlContext& context) {
  if (context.has_mode(sql_mode::kStrictAllTables | sql_mode::kStrictTransTables)) return false;
  std::set<std::string> seen;
  return std::ranges::any_of(type.labels, [&](const std::string& label) {
    return !is_ascii(label) || !seen.insert(ascii::lower(label)).second;
  });
}

Stored stored_labels(std::string_view text, const NativeType& type, const DdlContext& context) {
  if (type.has_doubtful_labels || may_have_equal_labels(type, context)) return std::nullopt;
  if (type.name == "enum") return std::ranges::count(type.labels, text) == 1 ? Stored(text) : std::nullopt;
  const std::string given = ',' + std::string(text) + ',';
  std::string found;
  for (const std::string& label : type.labels) {
    if (!text.empty() && given.find(',' + label + ',') != std::string::npos) found += ',' + label;
  }
  found.erase(0, 1);
  return found.size() == text.size() ? Stored(found) : std::nullopt;
}

// Whether `text` is like `pattern`, in which 0 stands for any digit.
bool has_pattern(std::string_view text, std::string_view pattern) {
  return std::ranges::equal(text, pattern, [](char letter, char wanted) {
    return wanted == '0' ? ascii::is_digit(letter) : letter == wanted;
  });
}

// Servers and modes differ in whether they round or cut a fraction, so one with too many digits gives nothing.
Stored with_fraction(std::string_view text, std::string_view pattern, const NativeType& type) {
  std::string_view rest = text.substr(std::min(text.size(), pattern.size()));
  std::string_view fraction = ascii::skip(rest, '.') ? ascii::take_digits(rest) : "";
  fraction = fraction.substr(0, fraction.find_last_not_of('0') + 1);
  const std::string whole(text.substr(0, pattern.size()));
  if (!rest.empty() || !has_pattern(whole, pattern) || fraction.size() > type.size.value_or(0)) return std::nullopt;
  return fraction.empty() ? whole : whole + '.' + std::string(fraction);
}

// Microseconds east of Greenwich. The rules of a named zone are the server's own.
std::optional<int64_t> zone_offset(const DdlContext& context) {
  std::string_view zone = context.statement.time_zone;
  if (zone == "SYSTEM" && context.server.is_system_zone_utc) return 0;
  int64_t offset = 0;
  return calendar::take_offset(zone, offset) && zone.empty() ? std::optional(offset) : std::nullopt;
}

Stored moment_at(int64_t microseconds, ValueKind kind) {
  if (microseconds <= 0) return std::nullopt;
  return value::moment_text(kind,
                            {microseconds / calendar::kMicrosecondsInDay, microseconds % calendar::kMicrosecondsInDay});
}

Stored stored_moment(std::string text, const NativeType& type, const DdlContext& context) {
  if (text.size() == kZeroDate.size()) text += kZeroMoment.substr(kZeroDate.size());
  Stored local = with_fraction(text, kZeroMoment, type);
  if (!local || type.name == "datetime") return local;
  if (*local == kZeroMoment) return implicit_value(type);
  const std::optional<value::Moment> moment = value::parse_moment(ValueKind::Timestamp, *local);
  const std::optional<int64_t> offset = zone_offset(context);
  if (!moment || !offset) return std::nullopt;
  return moment_at(moment->days * calendar::kMicrosecondsInDay + moment->microseconds - *offset,
                   ValueKind::UtcTimestamp);
}

Stored stored_temporal(const Literal& literal, const NativeType& type, const DdlContext& context) {
  const std::string& text = literal.text;
  if (literal.kind == Literal::Kind::Number && text == "0") return implicit_value(type);
  if (type.name == "year") return type.size != 2U && has_pattern(text, "0000") ? rounded(text, 0) : std::nullopt;
  if (literal.kind != Literal::Kind::Text) return std::nullopt;
  if (type.name == "date") return has_pattern(text, kZeroDate) ? Stored(text) : std::nullopt;
  return type.name == "time" ? with_fraction(text, "00:00:00", type) : stored_moment(text, type, context);
}

}  // namespace

std::optional<Literal> accept_literal(Cursor& at) {
  using Kind = Literal::Kind;
  if (at.accept("null")) return Literal();
  if (at.is_at_any("true false")) return Literal{Kind::Number, at.take().keyword == "true" ? "1" : "0"};
  if (at.is_at_any("+ -") && at.peek(1).kind == Token::Kind::Number) {
    const std::string sign = at.take().keyword == "-" ? "-" : "";
    return Literal{Kind::Number, sign + at.take().text};
  }
  if (at.peek().kind == Token::Kind::Number) return Literal{Kind::Number, at.take().text};
  if (at.peek().kind == Token::Kind::Bits) return Literal{Kind::Bytes, bytes_of_bits(at.take().text)};
  if (at.peek().kind == Token::Kind::Hex) {
    const std::string& digits = at.take().text;
    return Literal{Kind::Bytes, from_hex(digits.size() % 2 == 0 ? digits : '0' + digits)};
  }
  Cursor ahead = at;
  const bool is_bytes = ahead.is_at("_binary");
  const bool wants_ascii = ahead.accept_any("_latin1 _ascii _binary");
  if (!wants_ascii) ahead.accept_any("n _utf8 _utf8mb3 _utf8mb4");
  if (ahead.peek().kind != Token::Kind::String) return std::nullopt;
  Literal literal{is_bytes ? Kind::Bytes : Kind::Text};
  while (ahead.peek().kind == Token::Kind::String) literal.text += ahead.take().text;
  if (wants_ascii && !is_ascii(literal.text)) return std::nullopt;
  at = ahead;
  return literal;
}

std::optional<std::string> stored_value(const Literal& literal, const NativeType& type, const DdlContext& context) {
  const std::string& text = literal.text;
  const bool is_bytes = literal.kind == Literal::Kind::Bytes;
  if (!is_bytes && !is_verbatim(text, context)) return std::nullopt;
  if (text.empty() && context.server.is_mariadb && context.has_mode(sql_mode::kEmptyStringIsNull)) return std::nullopt;
  if (type.name == "bit") return stored_bits(literal, type);
  // As a string, a number is printed anew.
  const bool is_plain_string = literal.kind != Literal::Kind::Number || rounded(text, 0) == text;
  if (is_binary(type) && is_plain_string) {
    const size_t size = type.name == "binary" ? std::min(type.size.value_or(1), kMostPaddedSize) : 0;
    return value::bytes_text(text + std::string(size - std::min(size, text.size()), '\0'));
  }
  if (is_bytes) return std::nullopt;
  if (is_text(type) && is_plain_string) return stored_text(text, type);
  if (integer_bits(type) != 0 || type.name == "decimal") return rounded(text, type.scale.value_or(0));
  if (is_among(type.name, "float double")) return stored_float(text, type);
  if (has_labels(type) && literal.kind == Literal::Kind::Text) return stored_labels(text, type, context);
  if (is_among(type.name, "year date time datetime timestamp")) return stored_temporal(literal, type, context);
  return std::nullopt;
}

std::optional<std::string> stored_time(const NativeType& type, const DdlContext& context) {
  int64_t unit = calendar::kMicrosecondsInSecond;
  for (uint32_t digits = 0; digits < type.size.value_or(0) && unit > 1; ++digits) unit /= 10;
  const int64_t time = context.statement.time / unit * unit;
  if (type.name == "timestamp") return moment_at(time, ValueKind::UtcTimestamp);
  const std::optional<int64_t> offset = zone_offset(context);
  return offset ? moment_at(time + *offset, ValueKind::Timestamp) : std::nullopt;
}

std::optional<std::string> implicit_value(const NativeType& type) {
  if (integer_bits(type) != 0 || is_among(type.name, "decimal year")) return rounded("0", type.scale.value_or(0));
  if (is_among(type.name, "float double")) return "0";
  if (is_text(type) || type.name == "set") return "";
  if (type.name == "enum") return type.has_doubtful_labels ? std::nullopt : Stored(type.labels.at(0));
  if (type.name == "bit") return stored_bits({Literal::Kind::Bytes}, type);
  if (is_binary(type)) {
    const size_t size = type.name == "binary" ? std::min(type.size.value_or(1), kMostPaddedSize) : 0;
    return value::bytes_text(std::string(size, '\0'));
  }
  if (type.name == "date") return Stored(kZeroDate);
  if (type.name == "time") return "00:00:00";
  if (type.name == "datetime") return Stored(kZeroMoment);
  return type.name == "timestamp" ? Stored(std::string(kZeroMoment) + "+00") : std::nullopt;
}

}  // namespace fanlog::mysql_source
