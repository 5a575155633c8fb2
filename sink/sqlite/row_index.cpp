#include "sink/sqlite/row_index.h"

#include <fmt/core.h>

#include <vector>

#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

// Rows that differ only beyond this many bytes of a value are compared one by one.
constexpr int kIndexedBytes = 4096;

bool may_be_huge(const StoredColumn& column) {
  return column.kind == ValueKind::Text || column.kind == ValueKind::PaddedText || column.kind == ValueKind::Bytes ||
         column.kind == ValueKind::Json || column.kind == ValueKind::Other;
}

// Taken as text, the value would be copied once more, to end it with a zero byte.
std::string indexed_part(const StoredColumn& column, const std::string& value) {
  return may_be_huge(column) ? fmt::format("substr(CAST({} AS BLOB), 1, {})", value, kIndexedBytes) : value;
}

}  // namespace

void ensure_row_index(Database& database, const std::string& name, const Layout& table) {
  std::vector<std::string> parts;
  // An expression has no name.
  std::vector<std::string> names;
  for (const StoredColumn& column : table.columns) {
    parts.push_back(indexed_part(column, quote_name(column.name)));
    names.push_back(may_be_huge(column) ? "" : column.name);
  }
  if (names == database.texts(fmt::format("SELECT name FROM pragma_index_info({}) ORDER BY seqno", quote_text(name)))) {
    return;
  }
  database.execute(fmt::format("DROP INDEX IF EXISTS {0}; CREATE INDEX {0} ON {1} ({2})", quote_name(name),
                               quote_name(table.name), join(parts, ", ")));
}

// The columns are compared as one row value, since a chain of ANDs is limited to a thousand terms.
std::string whole_row_condition(const Layout& table) {
  std::vector<std::string> parts;
  std::vector<std::string> sought_parts;
  std::vector<std::string> long_values;
  std::vector<std::string> sought_values;
  for (const StoredColumn& column : table.columns) {
    const std::string parameter = fmt::format("?{}", parts.size() + 1);
    parts.push_back(indexed_part(column, quote_name(column.name)));
    sought_parts.push_back(indexed_part(column, parameter));
    if (!may_be_huge(column)) continue;
    long_values.push_back(quote_name(column.name));
    sought_values.push_back(parameter);
  }
  const std::string indexed = fmt::format("({}) IS ({})", join(parts, ", "), join(sought_parts, ", "));
  if (long_values.empty()) return indexed;
  return fmt::format("{} AND ({}) IS ({})", indexed, join(long_values, ", "), join(sought_values, ", "));
}

}  // namespace fanlog::sqlite
