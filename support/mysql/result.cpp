#include "support/mysql/result.h"

#include <charconv>

#include "support/error.h"

namespace fanlog::mysql {

const std::optional<std::string>& Result::cell(int row, int column) const {
  if (row >= rows() || column >= columns()) throw Error("the server returned fewer rows or columns than expected");
  return cells[static_cast<size_t>(row) * fields.size() + static_cast<size_t>(column)];
}

std::string_view Result::text(int row, int column) const {
  const std::optional<std::string>& value = cell(row, column);
  return value ? std::string_view(*value) : std::string_view();
}

int64_t Result::integer(int row, int column) const {
  const std::string_view digits = text(row, column);
  int64_t value = 0;
  const auto parsed = std::from_chars(digits.begin(), digits.end(), value);
  if (parsed.ec != std::errc() || parsed.ptr != digits.end()) {
    throw Error("the server returned '{}' where a number was expected", digits);
  }
  return value;
}

bool Result::boolean(int row, int column) const {
  const std::string_view value = text(row, column);
  return value == "1" || value == "ON" || value == "YES";
}

std::optional<uint64_t> Result::count_of(std::string_view label) const {
  const size_t place = info.find(std::string(label) + ": ");
  if (place == std::string::npos) return std::nullopt;
  return std::strtoull(info.c_str() + place + label.size() + 2, nullptr, 10);
}

}  // namespace fanlog::mysql
