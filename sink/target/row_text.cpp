#include "sink/target/row_text.h"

#include <fmt/core.h>

#include <array>
#include <numeric>

#include "scheme/value.h"
#include "support/text/text.h"

namespace fanlog {
namespace {

constexpr size_t kLongestValue = 80;
constexpr size_t kMostColumns = 8;

std::string shortened(Cell cell) {
  if (cell.is_null()) return "NULL";
  // The whole mark of a foreign value would make the message invalid UTF-8.
  if (cell.bytes.starts_with(value::kForeignMark)) {
    return '\0' + shortened(Cell::value(cell.bytes.substr(value::kForeignMark.size())));
  }
  if (cell.bytes.size() <= kLongestValue) return std::string(cell.bytes);
  size_t end = kLongestValue;
  while (end > 0 && (static_cast<unsigned char>(cell.bytes[end]) & 0xc0U) == 0x80) --end;
  return std::string(cell.bytes.substr(0, end)) + "...";
}

}  // namespace

std::string describe_key(const TableView& view, Row row) {
  std::vector<Cell> cells;
  unpack(row, cells);
  std::vector<size_t> shown = view.key;
  if (shown.empty()) {
    shown.resize(std::min(view.cells.size(), kMostColumns));
    std::iota(shown.begin(), shown.end(), 0);
  }
  std::vector<std::string> names;
  std::vector<std::string> values;
  for (const size_t index : shown) {
    names.push_back(view.cells[index].column->name);
    values.push_back(index < cells.size() ? shortened(cells[index]) : "?");
  }
  return fmt::format("({})=({})", join(names, ", "), join(values, ", "));
}

std::string describe_change(const TableView& view, const Change& change) {
  const std::string text = fmt::format("the {} of {}", to_string(change.operation), view.table().name.text());
  if (change.operation == Operation::Truncate) return text;
  // A zero byte would end an Error's text.
  return text + ' ' + printable(describe_key(view, change.before.empty() ? change.after : change.before));
}

std::string_view to_string(Operation operation) {
  constexpr std::array<std::string_view, 4> kNames{"insert", "update", "delete", "truncate"};
  return kNames.at(static_cast<size_t>(operation) - 1);
}

}  // namespace fanlog
