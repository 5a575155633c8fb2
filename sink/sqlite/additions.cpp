#include "sink/sqlite/additions.h"

#include <algorithm>
#include <set>

#include "support/error.h"
#include "support/text.h"

namespace fanlog::sqlite {
namespace {

// The length of the quoted text, comment or single character that `sql` starts with.
size_t piece_length(std::string_view sql) {
  const auto through = [&](std::string_view end, size_t from) {
    const size_t found = sql.find(end, from);
    return found == std::string_view::npos ? sql.size() : found + end.size();
  };
  if (sql.starts_with("--")) return through("\n", 2);
  if (sql.starts_with("/*")) return through("*/", 2);
  if (sql.starts_with('[')) return through("]", 1);
  return sql.find_first_of("'\"`") == 0 ? through(sql.substr(0, 1), 1) : 1;
}

// The columns and then the constraints of a CREATE TABLE. SQLite tells a column's collation, checks and generating
// expression in no other way.
std::vector<std::string> split_definitions(std::string_view sql) {
  std::vector<std::string> definitions;
  int depth = 0;
  while (!sql.empty()) {
    const std::string_view piece = sql.substr(0, piece_length(sql));
    sql.remove_prefix(piece.size());
    if (piece == ")" && --depth == 0) break;
    if ((piece == "(" && ++depth == 1) || (piece == "," && depth == 1)) {
      definitions.emplace_back();
    } else if (depth > 0) {
      definitions.back() += piece.starts_with("--") ? " " : piece;
    }
  }
  return definitions;
}

std::string creation_of(Database& database, const std::string& table) {
  return database
      .texts("SELECT sql FROM sqlite_schema WHERE type = 'table' AND name COLLATE NOCASE = " + quote_text(table))
      .at(0);
}

}  // namespace

std::vector<std::string> column_names(Database& database, const std::string& table) {
  return database.texts(fmt::format("SELECT name FROM pragma_table_xinfo({})", quote_text(table)));
}

std::vector<AddedColumn> added_columns(Database& database, const Layout& layout) {
  std::set<std::string> own = {std::string(kPlaceholder)};
  for (const StoredColumn& column : layout.columns) own.insert(folded(column.name));
  const std::string table = quote_text(layout.name);
  std::vector<std::string> definitions;
  std::vector<AddedColumn> added;
  for (Statement query(database, fmt::format("SELECT cid, name, hidden FROM pragma_table_xinfo({})", table));
       query.next();) {
    if (own.contains(folded(query.text(1)))) continue;
    if (definitions.empty()) definitions = split_definitions(creation_of(database, layout.name));
    added.push_back({query.text(1), definitions.at(query.integer(0)), query.integer(2) != 0});
  }
  return added;
}

bool is_declared_as(Database& database, const Layout& layout) {
  const std::string sql = creation_of(database, layout.name);
  std::vector<std::string> definitions = split_definitions(sql);
  for (std::string& definition : definitions) definition.erase(0, definition.find_first_not_of(' '));
  const std::vector<std::string> defaults = database.texts(fmt::format(
      "SELECT coalesce(' DEFAULT ' || dflt_value, '') FROM pragma_table_xinfo({})", quote_text(layout.name)));

  std::set<std::string> columns;
  for (size_t i = 0; i < defaults.size(); ++i) {
    const std::string& definition = definitions.at(i);
    if (definition.ends_with(defaults[i])) columns.insert(definition.substr(0, definition.size() - defaults[i].size()));
  }
  const auto is_there = [&](const StoredColumn& column) { return columns.contains(definition_of(column)); };
  std::vector<std::string> key;
  if (!layout.key.empty()) key.push_back(fmt::format("PRIMARY KEY ({})", layout.names(layout.key)));
  return sql.ends_with(')') && !layout.columns.empty() &&
         std::all_of(layout.columns.begin(), layout.columns.end(), is_there) &&
         std::equal(key.begin(), key.end(), definitions.begin() + std::ssize(defaults), definitions.end());
}

std::string find_index(Database& database, const Layout& layout, const std::vector<ColumnId>& columns,
                       const std::string& prefix) {
  // The prefix of one index's name may also begin another's.
  constexpr size_t kHashDigits = 8;
  for (const std::string& index : database.texts(fmt::format(
           R"(SELECT name FROM pragma_index_list({}) WHERE NOT "unique" AND NOT partial)", quote_text(layout.name)))) {
    if (!index.starts_with(prefix) || index.size() != prefix.size() + kHashDigits) continue;
    std::vector<std::string> names =
        database.texts(fmt::format("SELECT name FROM pragma_index_info({}) ORDER BY seqno", quote_text(index)));
    for (std::string& name : names) name = quote_name(name);
    if (join(names, ", ") == layout.names(columns)) return index;
  }
  return "";
}

bool has_unique_index(Database& database, const std::string& table) {
  return database.integer(fmt::format(R"(SELECT 1 FROM pragma_index_list({}) WHERE "unique" AND origin <> 'pk')",
                                      quote_text(table))) != 0;
}

}  // namespace fanlog::sqlite
