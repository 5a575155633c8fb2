#include "sink/feed/envelope/values.h"

#include <algorithm>
#include <limits>

#include "support/text/ascii.h"
#include "support/text/calendar.h"

namespace fanlog::envelope {
namespace {

// Debezium writes these for infinite timestamps, in either unit.
constexpr int64_t kLatest = 9'223'372'036'825'200'000;
constexpr int64_t kEarliest = -9'223'372'036'832'400'000;

Form form_of(ValueKind kind, const TypeDetails& details) {
  switch (kind) {
    case ValueKind::Boolean:
      return Form::Boolean;
    case ValueKind::Integer:
      return details.bits.value_or(64) + (details.is_unsigned ? 1 : 0) <= 32 ? Form::Int32 : Form::Int64;
    case ValueKind::Float32:
      return Form::Float32;
    case ValueKind::Float64:
      return Form::Float64;
    case ValueKind::Bytes:
      return Form::Bytes;
    case ValueKind::Date:
      return Form::Date;
    case ValueKind::Time:
      return Form::Time;
    case ValueKind::Timestamp:
      return Form::Timestamp;
    case ValueKind::UtcTimestamp:
      return Form::Instant;
    default:
      return Form::Text;
  }
}

std::optional<int64_t> count_days(std::string_view text) {
  using Days = std::numeric_limits<int32_t>;
  const std::optional<value::Moment> date = value::parse_moment(ValueKind::Date, text);
  if (!date) return std::nullopt;
  if (date->is_finite()) return date->days;
  return date->days > 0 ? Days::max() : Days::min();
}

// The unit is a constant, so that no value costs a division.
template <int64_t MicrosecondsInUnit>
std::optional<int64_t> count_units(value::Moment moment) {
  if (!moment.is_finite()) return moment.days > 0 ? kLatest : kEarliest;
  int64_t count = 0;
  if (moment.microseconds % MicrosecondsInUnit != 0 ||
      __builtin_mul_overflow(moment.days, calendar::kMicrosecondsInDay / MicrosecondsInUnit, &count) ||
      __builtin_add_overflow(count, moment.microseconds / MicrosecondsInUnit, &count) || count >= kLatest) {
    return std::nullopt;
  }
  return count;
}

std::optional<int64_t> count_duration(std::string_view text) {
  const bool is_negative = ascii::skip(text, '-');
  int32_t hours = 0;
  if (!ascii::take_number(text, 1, 4, hours)) return std::nullopt;
  const std::optional<int64_t> rest = value::parse_time("00" + std::string(text));
  if (!rest) return std::nullopt;
  const int64_t count = hours * (calendar::kMicrosecondsInDay / 24) + *rest;
  return is_negative ? -count : count;
}

}  // namespace

// A feed stores the result, and writes a table again when it differs. So it must stay the same for each column.
ValueType type_of(const Column& column, SourceKind source) {
  if (column.kind == ValueKind::Time && is_mysql_family(source)) return {.form = Form::Duration};
  const TypeDetails& details = column.details;
  const bool is_array = details.is_array && details.element != ValueKind::Other;
  ValueType type{.form = form_of(is_array ? details.element : column.kind, details), .is_array = is_array};
  if (details.scale && (type.form == Form::Time || type.form == Form::Timestamp || type.form == Form::Instant)) {
    type.digits = static_cast<uint8_t>(std::clamp<int>(*details.scale, 0, calendar::kFractionDigits));
  }
  return type;
}

std::optional<int64_t> count_time(ValueType type, std::string_view text) {
  if (type.form == Form::Date) return count_days(text);
  if (type.form == Form::Duration) return count_duration(text);
  std::optional<value::Moment> moment;
  if (type.form == Form::Timestamp) {
    moment = value::parse_moment(ValueKind::Timestamp, text);
  } else if (const std::optional<int64_t> time = value::parse_time(text)) {
    moment = value::Moment{.microseconds = *time};
  }
  if (!moment) return std::nullopt;
  return type.counts_milliseconds() ? count_units<1000>(*moment) : count_units<1>(*moment);
}

bool put_instant(std::string& out, ValueType type, std::string_view text) {
  const std::optional<value::Moment> moment = value::parse_moment(ValueKind::UtcTimestamp, text);
  if (!moment || !moment->is_finite()) return false;
  calendar::append_utc(out, moment->days, moment->microseconds, type.digits);
  return true;
}

}  // namespace fanlog::envelope
