#include "sink/sqlite/additions.h"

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
    if (definitions.empty()) {
      definitions = split_definitions(
          database.texts("SELECT sql FROM sqlite_schema WHERE type = 'table' AND name COLLATE NOCASE = " + table)
              .at(0));
    }
    added.push_back({query.text(1), definitions.at(query.integer(0)), query.integer(2) != 0});
  }
  return added;
}

bool has_unique_index(Database& database, const std::string& table) {
  return database.integer(fmt::format(R"(SELECT 1 FROM pragma_index_list({}) WHERE "unique" AND origin <> 'pk')",
                                      quote_text(table))) != 0;
}

}  // namespace fanlog::sqlite
