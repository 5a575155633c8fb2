#include "sink/feed/envelope/values.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>

namespace fanlog::envelope {
namespace {

constexpr int64_t kMicrosecondsADay = 86'400'000'000;
// What Debezium writes for infinite timestamps, in either unit.
constexpr int64_t kLatest = 9'223'372'036'825'200'000;
constexpr int64_t kEarliest = -9'223'372'036'832'400'000;

// Reads the ISO text of dates and times from the left.
class TimeText {
 public:
  explicit TimeText(std::string_view text) : rest_(text), before_christ_(text.ends_with(" BC")) {
    if (before_christ_) rest_.remove_suffix(3);
  }

  bool is_spent() const { return good_ && rest_.empty(); }
  std::string_view rest() const { return rest_; }

  // 1 BC is the year 0.
  int64_t year() {
    const int64_t written = number(7);
    return before_christ_ ? 1 - written : written;
  }

  int64_t days() {
    // A year that begins in March has its leap day last. The shift of whole 400-year cycles keeps it positive.
    constexpr int64_t kShiftedCycles = 25'000;
    constexpr int64_t kDaysACycle = 146'097;
    constexpr int64_t kDaysBefore1970 = 719'468;
    int64_t years = year() + 400 * kShiftedCycles;
    expect("-");
    int64_t months = number(2) - 3;
    expect("-");
    const int64_t day = number(2);
    if (months < 0) {
      months += 12;
      --years;
    }
    return years * 365 + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day - 1 - kDaysBefore1970 -
           kShiftedCycles * kDaysACycle;
  }

  int64_t microseconds() {
    int64_t seconds = number(2) * 3600;
    expect(":");
    seconds += number(2) * 60;
    expect(":");
    seconds += number(2);
    if (!rest_.starts_with('.')) return seconds * 1'000'000;
    expect(".");
    const size_t before = rest_.size();
    int64_t fraction = number(6);
    for (size_t digits = before - rest_.size(); digits < 6; ++digits) fraction *= 10;
    return seconds * 1'000'000 + fraction;
  }

  void expect(std::string_view text) {
    good_ = good_ && rest_.starts_with(text);
    if (good_) rest_.remove_prefix(text.size());
  }

 private:
  int64_t number(size_t most_digits) {
    int64_t value = 0;
    size_t digits = 0;
    for (; digits < std::min(most_digits, rest_.size()) && rest_[digits] >= '0' && rest_[digits] <= '9'; ++digits) {
      value = value * 10 + (rest_[digits] - '0');
    }
    good_ = good_ && digits > 0;
    rest_.remove_prefix(digits);
    return value;
  }

  std::string_view rest_;
  bool before_christ_;
  bool good_ = true;
};

Form form_of(ValueKind kind) {
  static const std::map<ValueKind, Form> forms = {
      {ValueKind::Boolean, Form::Boolean},     {ValueKind::Integer, Form::Int64},
      {ValueKind::Float32, Form::Float32},     {ValueKind::Float64, Form::Float64},
      {ValueKind::Bytes, Form::Bytes},         {ValueKind::Date, Form::Date},
      {ValueKind::Time, Form::Time},           {ValueKind::Timestamp, Form::Timestamp},
      {ValueKind::UtcTimestamp, Form::Instant}};
  const auto found = forms.find(kind);
  return found == forms.end() ? Form::Text : found->second;
}

int hex_digit(char letter) {
  if (letter >= '0' && letter <= '9') return letter - '0';
  return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

}  // namespace

// A kind says neither a width, a precision nor what an array holds, so these come from a built-in type's name.
ValueType type_of(const Column& column) {
  static const std::map<std::string, Form> built_in = {{"boolean", Form::Boolean},
                                                       {"smallint", Form::Int32},
                                                       {"integer", Form::Int32},
                                                       {"bigint", Form::Int64},
                                                       {"oid", Form::Int64},
                                                       {"real", Form::Float32},
                                                       {"double precision", Form::Float64},
                                                       {"bytea", Form::Bytes},
                                                       {"date", Form::Date},
                                                       {"time without time zone", Form::Time},
                                                       {"timestamp without time zone", Form::Timestamp},
                                                       {"timestamp with time zone", Form::Instant},
                                                       {"numeric", Form::Text},
                                                       {"text", Form::Text},
                                                       {"character varying", Form::Text},
                                                       {"character", Form::Text},
                                                       {"uuid", Form::Text},
                                                       {"json", Form::Text},
                                                       {"jsonb", Form::Text}};
  std::string name = column.type;
  const bool is_array = name.ends_with("[]");
  if (is_array) name.resize(name.size() - 2);
  uint8_t digits = 6;
  if (const size_t open = name.find('('); open != std::string::npos) {
    if (name.starts_with("time")) digits = static_cast<uint8_t>(std::clamp(name[open + 1] - '0', 0, 6));
    name.erase(open, name.find(')') - open + 1);
  }
  const auto found = built_in.find(name);
  return found == built_in.end() ? ValueType{form_of(column.kind)} : ValueType{found->second, digits, is_array};
}

std::optional<int64_t> count_time(ValueType type, std::string_view text) {
  using Days = std::numeric_limits<int32_t>;
  if (text == "infinity") return type.form == Form::Date ? Days::max() : kLatest;
  if (text == "-infinity") return type.form == Form::Date ? Days::min() : kEarliest;
  TimeText reader(text);
  const int64_t days = type.form == Form::Time ? 0 : reader.days();
  if (type.form == Form::Timestamp) reader.expect(" ");
  const int64_t within_day = type.form == Form::Date ? 0 : reader.microseconds();
  if (!reader.is_spent()) return std::nullopt;
  if (type.form == Form::Date) return days;
  const int64_t unit = type.counts_milliseconds() ? 1000 : 1;
  int64_t count = 0;
  if (within_day % unit != 0 || __builtin_mul_overflow(days, kMicrosecondsADay / unit, &count) ||
      __builtin_add_overflow(count, within_day / unit, &count) || count >= kLatest) {
    return std::nullopt;
  }
  return count;
}

bool put_instant(std::string& out, ValueType type, std::string_view text) {
  constexpr size_t kDateLength = std::string_view("-MM-DD").size();
  constexpr size_t kTimeLength = std::string_view("HH:MM:SS").size();
  TimeText whole(text);
  whole.days();
  whole.expect(" ");
  whole.microseconds();
  whole.expect("+00");
  TimeText reader(text);
  const int64_t year = reader.year();
  std::string_view rest = reader.rest();
  if (!whole.is_spent() || rest.size() < kDateLength + 1 + kTimeLength + 3) return false;
  rest.remove_suffix(3);
  if (year >= 1000 && year <= 9999) {
    out.append(text.substr(0, 4));
  } else {
    out += fmt::format(fmt::runtime(year < 0 || year > 9999 ? "{:+05}" : "{:04}"), year);
  }
  const std::string_view time = rest.substr(kDateLength + 1);
  out.append(rest.substr(0, kDateLength)).append(1, 'T').append(time);
  const size_t digits = time.size() > kTimeLength ? time.size() - kTimeLength - 1 : 0;
  if (digits == 0 && type.digits > 0) out += '.';
  if (digits < type.digits) out.append(type.digits - digits, '0');
  out += 'Z';
  return true;
}

bool read_bytes(std::string_view text, std::string& bytes) {
  if (!text.starts_with("\\x") || text.size() % 2 != 0) return false;
  bytes.resize(text.size() / 2 - 1);
  for (size_t i = 0; i < bytes.size(); ++i) {
    const int high = hex_digit(text[2 * i + 2]);
    const int low = hex_digit(text[2 * i + 3]);
    if (high < 0 || low < 0) return false;
    bytes[i] = static_cast<char>(high * 16 + low);
  }
  return true;
}

bool split_array(std::string_view text, std::vector<Cell>& elements, std::string& storage) {
  elements.clear();
  if (text == "{}") return true;
  if (!text.starts_with('{') || text.starts_with("{{") || !text.ends_with('}')) return false;
  storage.resize(text.size());
  size_t start = 0;
  size_t end = 0;
  bool in_quotes = false;
  for (size_t at = 1; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      in_quotes = !in_quotes;
    } else if (in_quotes || (letter != ',' && letter != '}')) {
      storage[end++] = letter == '\\' && at + 1 < text.size() ? text[++at] : letter;
    } else {
      const std::string_view element = std::string_view(storage).substr(start, end - start);
      elements.push_back(element == "NULL" && text[at - 1] != '"' ? Cell::null() : Cell::value(element));
      start = end;
    }
  }
  return !in_quotes;
}

}  // namespace fanlog::envelope
