// A rule's `where`: parsed, bound to a table, and evaluated on a row.

#include "scheme/rules/bind.h"
#include "scheme/rules/filter_set.h"
#include "support/error.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/target.h"

namespace fanlog::fuzz {
namespace {

constexpr const char* kRow =
    "\n{1}\nt\n7\n0.5\n1e100\n-1.10\nit's\na  \n\\x00ff\n0753-04-21 BC\n09:30:00.5\n2030-01-31 00:00:01"
    "\n2030-01-31 00:00:01+00\n123e4567-e89b-12d3-a456-426614174000\n{}\nglad";

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return line;
}

// The first line is the `where`, and each further one a cell. An empty one is NULL.
void evaluate(std::string_view text) {
  static const Table table = sample_table().table.value();
  const ColumnFinder find = [](const std::string& name) -> const Column* {
    for (const Column& column : table.columns) {
      if (column.name == name) return &column;
    }
    return nullptr;
  };
  const Filter filter(bind_where(parse_where(take_line(text)), table, find));
  filter.identity();
  std::vector<Cell> row;
  while (row.size() < table.columns.size()) {
    const std::string_view value = take_line(text);
    row.push_back(value.empty() ? Cell::null() : Cell::value(value));
  }
  Filter::Scratch scratch;
  const bool passes = filter.passes(row, scratch);
  std::vector<uint32_t> passed;
  FilterSet({&filter}).select(row, passed);
  FANLOG_ASSERT(passes == !passed.empty());
}

}  // namespace

Target where_target() {
  std::vector<std::string> seeds{
      "flag AND NOT (int IN (1, -2, NULL) OR \"text\" IS NOT NULL)",
      "real < 1.5e3 or double >= '-Infinity' or dec <> -.01 or int = dec",
      "text = 'it''s' and pad != 'a' and bytes = '\\x00ff'",
      "day > '2030-01-31' or hour <= '24:00' or stamp < '2030-02-01T00:00'",
      "int % -3 in (1, 2) and int % 7 <> dec or day not between symmetric '2030-01-31' and null",
      "text like '%i_''#%é' escape '#' or pad not like '_ %' or bytes like '\\000%\\\\\\\\'",
      "int is distinct from dec and 'glad' is not distinct from mood",
      "instant >= '2030-01-31 00:00+01:30'",
      "uuid = '123e4567-e89b-12d3-a456-426614174000' and mood > 'sad'"};
  for (std::string& seed : seeds) seed += kRow;
  return {{"where", evaluate, seeds}};
}

}  // namespace fanlog::fuzz
