#include "origin/mysql/binlog/column_reader.h"

#include <bit>

#include "origin/mysql/binlog/compression.h"
#include "origin/mysql/values/binary_json.h"
#include "origin/mysql/values/packed_reader.h"
#include "origin/mysql/values/print.h"
#include "scheme/float_text.h"

namespace fanlog::mysql_source {
namespace {

// A fraction of a second takes a byte for every two digits.
size_t fraction_bytes(uint8_t scale) { return (scale + 1U) / 2; }

uint32_t to_microseconds(uint64_t fraction, size_t bytes) {
  constexpr std::array<uint32_t, 4> kFactors{0, 10'000, 100, 1};
  return static_cast<uint32_t>(fraction) * kFactors[bytes];
}

// It is 0 for a type whose values begin with their length.
size_t fixed_size_of(const LoggedColumn& column) {
  using enum LoggedType;
  switch (column.type) {
    case Tiny:
    case Year:
      return 1;
    case Short:
      return 2;
    case Int24:
    case Date:
    case OldTime:
      return 3;
    case Long:
    case Float:
    case OldTimestamp:
      return 4;
    case LongLong:
    case Double:
    case OldDateTime:
      return 8;
    case Time:
      return 3 + fraction_bytes(column.scale);
    case Timestamp:
      return 4 + fraction_bytes(column.scale);
    case DateTime:
      return 5 + fraction_bytes(column.scale);
    case Decimal:
      return decimal_size(column.size, column.scale);
    case Bit:
      return (column.size + 7) / 8;
    case Enum:
    case Set:
      return column.size;
    default:
      return 0;
  }
}

size_t length_size_of(const LoggedColumn& column) {
  using enum LoggedType;
  if (column.type == Char || column.type == VarChar || column.type == CompressedVarChar)
    return column.size < 256 ? 1 : 2;
  return column.size;
}

// The whole value, with its fraction, is one number that is offset so that it sorts as bytes.
Civil stored_time(std::string_view stored) {
  const size_t fraction_size = stored.size() - 3;
  const auto number = static_cast<int64_t>(big_endian(stored)) - (int64_t{0x80} << (8 * (stored.size() - 1)));
  const auto magnitude = static_cast<uint64_t>(number < 0 ? -number : number);
  const uint64_t fraction = magnitude & ((uint64_t{1} << (8 * fraction_size)) - 1);
  Civil civil = unpack_time(magnitude >> (8 * fraction_size), to_microseconds(fraction, fraction_size));
  civil.is_negative = number < 0;
  return civil;
}

// The formats from before MySQL 5.6 are the decimal numbers HHMMSS and YYYYMMDDHHMMSS.
Civil from_decimal_digits(int64_t number, bool has_date) {
  Civil civil{.is_negative = number < 0};
  uint64_t rest = number < 0 ? 0 - static_cast<uint64_t>(number) : static_cast<uint64_t>(number);
  const auto take_two = [&] { return static_cast<uint32_t>(std::exchange(rest, rest / 100) % 100); };
  civil.second = take_two();
  civil.minute = take_two();
  civil.hour = has_date ? take_two() : static_cast<uint32_t>(rest);
  civil.day = take_two();
  civil.month = take_two();
  civil.year = static_cast<uint32_t>(rest);
  return civil;
}

}  // namespace

ColumnReader::ColumnReader(const LoggedColumn& column)
    : type_(column.type),
      size_(column.size),
      scale_(column.scale),
      is_unsigned_(column.is_unsigned),
      fixed_bytes_(fixed_size_of(column)) {
  if (fixed_bytes_ == 0) length_bytes_ = length_size_of(column);
}

void ColumnReader::prepare_to_print(const LoggedColumn& column, Form form, Charsets& charsets) {
  form_ = form;
  if (form != Form::Text || column.collation == 0) return;
  charset_ = &charsets.of_collation(column.collation);
  for (const std::string& stored : column.labels) charset_->append_utf8(labels_.emplace_back(), stored);
}

std::string_view ColumnReader::take(ByteReader& image) const {
  return image.take(length_bytes_ == 0 ? fixed_bytes_ : take_little<size_t>(image, length_bytes_));
}

std::optional<std::string_view> ColumnReader::print(std::string_view stored, std::string& out) const {
  using enum LoggedType;
  switch (type_) {
    case Tiny:
    case Short:
    case Int24:
    case Long:
    case LongLong:
      is_unsigned_ ? append_number(out, little_endian(stored)) : append_number(out, signed_little_endian(stored));
      break;
    case Year:
      append_number(out, stored[0] == 0 ? 0 : 1900 + little_endian(stored));
      break;
    case Float:
      out += value::float32_text(std::bit_cast<float>(static_cast<uint32_t>(little_endian(stored))));
      break;
    case Double:
      append_number(out, std::bit_cast<double>(little_endian(stored)));
      break;
    case Decimal:
      append_decimal(out, stored, size_, scale_);
      break;
    case Enum:
      // A value that fitted no label is stored as 0, and reads as the empty string.
      return little_endian(stored) == 0 ? std::string_view("") : label(little_endian(stored) - 1);
    case Set:
      append_set(little_endian(stored), out);
      break;
    case Json:
      append_json(out, stored);
      break;
    case Bit:
    case Geometry:
    case Vector:
      append_bytes(out, stored);
      break;
    case Char:
    case VarChar:
    case Blob:
      return print_string(stored, out);
    case CompressedVarChar:
    case CompressedBlob:
      return print_compressed(stored, out);
    default:
      append_temporal(stored, out);
  }
  return std::nullopt;
}

// The log leaves out the padding of a CHAR and of a BINARY. A SELECT gives that of the second.
std::optional<std::string_view> ColumnReader::print_string(std::string_view stored, std::string& out) const {
  if (charset_ != nullptr) {
    if (charset_->is_verbatim(stored)) return stored;
    charset_->append_utf8(out, stored);
  } else if (form_ == Form::Uuid || form_ == Form::Inet4 || form_ == Form::Inet6) {
    append_address(out, form_, stored);
  } else {
    append_bytes(out, stored, type_ == LoggedType::Char ? size_ : 0);
  }
  return std::nullopt;
}

// A value that was not worth compressing begins with a zero byte, unless it is empty.
std::optional<std::string_view> ColumnReader::print_compressed(std::string_view stored, std::string& out) const {
  if (stored.empty() || stored.front() == 0) return print_string(stored.substr(stored.empty() ? 0 : 1), out);
  std::string raw;
  inflate_mariadb(stored, raw);
  if (const std::optional<std::string_view> text = print_string(raw, out)) out += *text;
  return std::nullopt;
}

std::string_view ColumnReader::label(uint64_t index) const {
  if (index >= labels_.size()) throw UnreadableValue("a value is none of its column's labels");
  return labels_[index];
}

// Like the server, this writes no comma after labels that are empty and come first.
void ColumnReader::append_set(uint64_t members, std::string& out) const {
  const size_t start = out.size();
  for (; members != 0; members &= members - 1) {
    if (out.size() > start) out += ',';
    out += label(std::countr_zero(members));
  }
}

void ColumnReader::append_temporal(std::string_view stored, std::string& out) const {
  const auto fraction = [&](size_t from) {
    return to_microseconds(big_endian(stored.substr(from)), stored.size() - from);
  };
  switch (type_) {
    case LoggedType::Date: {
      const auto fields = static_cast<uint32_t>(little_endian(stored));
      return append_civil(out, Form::Date, {.year = fields >> 9U, .month = (fields >> 5U) & 15U, .day = fields & 31U});
    }
    case LoggedType::Time:
      return append_civil(out, Form::Time, stored_time(stored));
    case LoggedType::DateTime:
      return append_civil(out, Form::DateTime, unpack_date_time(big_endian(stored.substr(0, 5)), fraction(5)));
    case LoggedType::Timestamp:
      return append_civil(out, Form::Timestamp,
                          unpack_timestamp(static_cast<uint32_t>(big_endian(stored.substr(0, 4))), fraction(4)));
    case LoggedType::OldTime:
      return append_civil(out, Form::Time, from_decimal_digits(signed_little_endian(stored), false));
    case LoggedType::OldDateTime:
      return append_civil(out, Form::DateTime, from_decimal_digits(signed_little_endian(stored), true));
    default:
      return append_civil(out, Form::Timestamp, unpack_timestamp(static_cast<uint32_t>(little_endian(stored)), 0));
  }
}

}  // namespace fanlog::mysql_source
