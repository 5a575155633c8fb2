#include "scheme/rules/mask_hash.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "scheme/value.h"
#include "support/error.h"
#include "support/text/calendar.h"

namespace fanlog {
namespace {

using Digits = std::vector<MaskKey::Digit>;
using Magnitude = MaskKey::Number;

[[noreturn]] void refuse_to_hash() { throw Error("a value cannot be hashed, as it is not of its column's type"); }

// Numbers

constexpr int kFewestHashedDigits = 4;
constexpr int kMostHashedDigits = 38;

// A number stays between two neighbours in this list, which has the limits of every type of whole numbers.
std::vector<Magnitude> magnitude_limits(bool is_negative) {
  std::vector<Magnitude> limits{is_negative ? 1U : 0U};
  Magnitude power = 1;
  for (int digits = 1; digits <= kMostHashedDigits; ++digits) {
    power *= 10;
    if (digits >= kFewestHashedDigits) limits.push_back(power);
  }
  for (const unsigned bits : {15U, 16U, 23U, 24U, 31U, 32U, 63U, 64U}) {
    limits.push_back((Magnitude{1} << bits) + (is_negative ? 1 : 0));
  }
  std::sort(limits.begin(), limits.end());
  return limits;
}

std::string hash_number(const MaskKey& key, std::string_view text) {
  static const std::array<std::vector<Magnitude>, 2> all_limits{magnitude_limits(false), magnitude_limits(true)};
  if (text == "NaN") return std::string(text);
  const bool is_negative = ascii::skip(text, '-');
  if (text.empty() || text.size() > kMostHashedDigits || !std::all_of(text.begin(), text.end(), ascii::is_digit)) {
    refuse_to_hash();
  }
  Magnitude magnitude = 0;
  for (const char digit : text) magnitude = magnitude * 10 + static_cast<unsigned>(digit - '0');
  const std::vector<Magnitude>& limits = all_limits.at(is_negative ? 1 : 0);
  const auto end = std::upper_bound(limits.begin(), limits.end(), magnitude);
  if (end == limits.begin()) refuse_to_hash();
  const Magnitude first = *(end - 1);
  const std::array domain{'n', is_negative ? '-' : '+', static_cast<char>(end - limits.begin())};
  return fmt::format("{}{}", is_negative ? "-" : "",
                     first + key.permute(magnitude - first, *end - first, view(domain)));
}

// Text

// Text of at least this many characters becomes this many letters and digits.
constexpr size_t kDigestCharacters = 24;
constexpr uint32_t kLettersAndDigits = 62;
// The space comes last, so that it can be left out at either end of a text.
constexpr std::string_view kCommonCharacters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.@-_+ ";
constexpr std::string_view kRareCharacters = R"(!"#$%&'()*,/:;<=>?[\]^`{|}~)";
// Any other character stays between two neighbours in this list. So it keeps its length in UTF-8, and Latin-1 stays
// Latin-1. The range of the surrogates is never entered.
constexpr std::array<uint32_t, 13> kCodePointLimits = {0xa1,   0x100,  0x250,  0x800,  0x4e00,  0xa000,  0xac00,
                                                       0xd7a4, 0xd800, 0xe000, 0xfffe, 0x10000, 0x110000};

// The characters that may stand for one: those of `listed`, or else a run of code points.
struct Alphabet {
  std::string_view listed;
  uint32_t first = 0;
  uint32_t size = 1;
};

Alphabet alphabet_of(uint32_t code_point, bool is_at_end) {
  if (code_point < 0x80) {
    for (const std::string_view listed :
         {kCommonCharacters.substr(0, kCommonCharacters.size() - (is_at_end ? 1 : 0)), kRareCharacters}) {
      if (listed.find(static_cast<char>(code_point)) == std::string_view::npos) continue;
      return {.listed = listed,
              .first = static_cast<uint32_t>(listed.front()),
              .size = static_cast<uint32_t>(listed.size())};
    }
  }
  if (code_point < kCodePointLimits.front()) return {.first = code_point};
  const auto* end = std::upper_bound(kCodePointLimits.begin(), kCodePointLimits.end(), code_point);
  if (end == kCodePointLimits.end()) refuse_to_hash();
  return {.first = *(end - 1), .size = *end - *(end - 1)};
}

bool begins_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80U; }

size_t count_characters(std::string_view text) {
  return static_cast<size_t>(std::count_if(text.begin(), text.end(), begins_character));
}

uint32_t take_code_point(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const size_t size = lead < 0x80 ? 1 : static_cast<size_t>(std::countl_one(lead));
  if (!begins_character(text.front()) || size > std::min<size_t>(text.size(), 4)) refuse_to_hash();
  uint32_t code_point = size == 1 ? lead : lead & (0x7fU >> size);
  for (const char byte : text.substr(1, size - 1))
    code_point = (code_point << 6U) | (static_cast<uint32_t>(byte) & 0x3fU);
  text.remove_prefix(size);
  return code_point;
}

void put_code_point(std::string& out, uint32_t code_point) {
  if (code_point < 0x80) return out.push_back(static_cast<char>(code_point));
  unsigned further = code_point < 0x10000 ? 2 : 3;
  if (code_point < 0x800) further = 1;
  out.push_back(static_cast<char>((0xff80U >> further) | (code_point >> (6 * further))));
  while (further-- > 0) out.push_back(static_cast<char>(0x80U | ((code_point >> (6 * further)) & 0x3fU)));
}

std::string hash_short_text(const MaskKey& key, std::string_view text) {
  std::vector<Alphabet> alphabets;
  Digits digits;
  std::string domain = "t";
  while (!text.empty()) {
    const uint32_t code_point = take_code_point(text);
    const Alphabet& alphabet = alphabets.emplace_back(alphabet_of(code_point, digits.empty() || text.empty()));
    const size_t place =
        alphabet.listed.empty() ? code_point - alphabet.first : alphabet.listed.find(static_cast<char>(code_point));
    digits.push_back({static_cast<uint32_t>(place), alphabet.size});
    put_varint(domain, alphabet.first);
  }
  key.scramble(digits, domain);
  std::string hashed;
  for (size_t i = 0; i < digits.size(); ++i) {
    const Alphabet& alphabet = alphabets[i];
    put_code_point(hashed, alphabet.listed.empty() ? alphabet.first + digits[i].value
                                                   : static_cast<uint32_t>(alphabet.listed[digits[i].value]));
  }
  return hashed;
}

// Trailing spaces are set aside, so that padded text stays equal to the same text without its padding.
std::string hash_text(const MaskKey& key, std::string_view text, bool is_padded) {
  const std::string_view stem = text.substr(0, text.find_last_not_of(' ') + 1);
  size_t spaces = text.size() - stem.size();
  const size_t characters = count_characters(stem);
  if (characters < kDigestCharacters) return hash_short_text(key, stem).append(spaces, ' ');
  Digits digits(kDigestCharacters, {.base = kLettersAndDigits});
  key.draw(digits, stem);
  std::string hashed;
  for (const MaskKey::Digit& digit : digits) hashed.push_back(kCommonCharacters[digit.value]);
  if (is_padded) spaces += characters - kDigestCharacters;
  return hashed.append(spaces, ' ');
}

// Bytes

// Longer values are cut to this many bytes.
constexpr size_t kDigestBytes = 32;
constexpr uint32_t kByteValues = 256;

std::string hash_bytes(const MaskKey& key, std::string_view text) {
  std::string bytes;
  if (!value::parse_bytes(text, bytes)) refuse_to_hash();
  Digits digits(std::min(bytes.size(), kDigestBytes), {.base = kByteValues});
  for (size_t i = 0; i < digits.size(); ++i) digits[i].value = static_cast<unsigned char>(bytes[i]);
  bytes.size() < kDigestBytes ? key.scramble(digits, "b") : key.draw(digits, bytes);
  bytes.clear();
  for (const MaskKey::Digit& digit : digits) bytes.push_back(static_cast<char>(digit.value));
  return value::bytes_text(bytes);
}

// The version and the variant stay, as some programs refuse a UUID with others.
std::string hash_uuid(const MaskKey& key, std::string_view text) {
  constexpr size_t kVersionByte = 6;
  constexpr size_t kVariantByte = 8;
  std::string bytes(value::kUuidBytes, '\0');
  if (!value::parse_uuid(text, bytes.data())) refuse_to_hash();
  Digits digits(bytes.size(), {.base = kByteValues});
  digits[kVersionByte].base = 16;
  digits[kVariantByte].base = 64;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = static_cast<unsigned char>(bytes[i]);
    digits[i].value = byte % digits[i].base;
    bytes[i] = static_cast<char>(byte - digits[i].value);
  }
  key.scramble(digits, std::string{'u', bytes[kVersionByte], bytes[kVariantByte]});
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<char>(static_cast<unsigned char>(bytes[i]) + digits[i].value);
  }
  return value::uuid_text(bytes);
}

// Dates and times

constexpr int64_t first_day_of(int32_t year) { return calendar::days_since_1970({.year = year}); }

// A day stays between two neighbours in this list. It has the limits of PostgreSQL's timestamps and dates, and those of
// the years that most programs can read.
constexpr std::array<int64_t, 7> kDayLimits = {calendar::days_since_1970({-4713, 11, 24}),
                                               first_day_of(1),
                                               first_day_of(1900),
                                               first_day_of(2100),
                                               first_day_of(10'000),
                                               first_day_of(294'277),
                                               first_day_of(5'874'898)};

int64_t permute_between(const MaskKey& key, int64_t number, int64_t first, int64_t end, std::string_view domain) {
  return first + static_cast<int64_t>(
                     key.permute(static_cast<uint64_t>(number - first), static_cast<uint64_t>(end - first), domain));
}

int64_t hash_day(const MaskKey& key, int64_t day) {
  const auto* end = std::upper_bound(kDayLimits.begin(), kDayLimits.end(), day);
  if (end == kDayLimits.begin() || end == kDayLimits.end()) refuse_to_hash();
  return permute_between(key, day, *(end - 1), *end, std::string{'d', static_cast<char>(end - kDayLimits.begin())});
}

// Midnight stays, so that a timestamp equals the date that it did. A fraction keeps its number of digits.
int64_t hash_time_of_day(const MaskKey& key, int64_t microseconds, int64_t day) {
  using calendar::kMicrosecondsInDay;
  using calendar::kMicrosecondsInSecond;
  if (microseconds % kMicrosecondsInDay == 0) return microseconds;
  int64_t unit = kMicrosecondsInSecond;
  while (microseconds % unit != 0) unit /= 10;
  const std::string domain = fmt::format("c{} {}", day, unit);
  int64_t count = microseconds / unit;
  do {
    count = permute_between(key, count, 1, kMicrosecondsInDay / unit, domain);
  } while (unit != kMicrosecondsInSecond && count % 10 == 0);
  return count * unit;
}

std::string hash_time(const MaskKey& key, std::string_view text) {
  const std::optional<int64_t> time = value::parse_time(text);
  if (!time) refuse_to_hash();
  return value::time_text(hash_time_of_day(key, *time, 0));
}

std::string hash_moment(const MaskKey& key, ValueKind kind, std::string_view text) {
  const std::optional<value::Moment> moment = value::parse_moment(kind, text);
  if (!moment) refuse_to_hash();
  if (!moment->is_finite()) return std::string(text);
  return value::moment_text(kind,
                            {hash_day(key, moment->days), hash_time_of_day(key, moment->microseconds, moment->days)});
}

}  // namespace

bool is_hashable(const Column& column) {
  const TypeDetails& details = column.details;
  switch (column.kind) {
    case ValueKind::Integer:
      return details.bits.value_or(64) >= 16;
    case ValueKind::Decimal:
      return details.scale == 0 && details.precision >= kFewestHashedDigits && details.precision <= kMostHashedDigits;
    case ValueKind::Text:
    case ValueKind::PaddedText:
      // Such a collation finds texts equal that would get unequal hashes.
      return column.order != TextOrder::Opaque;
    case ValueKind::Bytes:
    case ValueKind::Uuid:
    case ValueKind::Date:
    case ValueKind::Time:
    case ValueKind::Timestamp:
    case ValueKind::UtcTimestamp:
      return !details.has_extended_values;
    default:
      return false;
  }
}

std::string hash_value(const MaskKey& key, ValueKind kind, std::string_view text) {
  switch (kind) {
    case ValueKind::Integer:
    case ValueKind::Decimal:
      return hash_number(key, text);
    case ValueKind::Text:
    case ValueKind::PaddedText:
      return hash_text(key, text, kind == ValueKind::PaddedText);
    case ValueKind::Bytes:
      return hash_bytes(key, text);
    case ValueKind::Uuid:
      return hash_uuid(key, text);
    case ValueKind::Time:
      return hash_time(key, text);
    default:
      return hash_moment(key, kind, text);
  }
}

}  // namespace fanlog
