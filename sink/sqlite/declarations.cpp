#include "sink/sqlite/declarations.h"

#include <algorithm>
#include <set>

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

// The length of the quoted text, comment or single character that `sql` starts with.
size_t token_length(std::string_view sql) {
  const auto through = [&](std::string_view end, size_t from) {
    const size_t found = sql.find(end, from);
    return found == std::string_view::npos ? sql.size() : found + end.size();
  };
  if (sql.starts_with("--")) return through("\n", 2);
  if (sql.starts_with("/*")) return through("*/", 2);
  if (sql.starts_with('[')) return through("]", 1);
  return sql.find_first_of("'\"`") == 0 ? through(sql.substr(0, 1), 1) : 1;
}

// Splits a CREATE TABLE into its columns and then its constraints. SQLite tells a column's collation, checks and
// generating expression in no other way. It splits a CREATE INDEX into its terms, and leaves what follows in `sql`.
std::vector<std::string> take_definitions(std::string_view& sql) {
  std::vector<std::string> definitions;
  int depth = 0;
  while (!sql.empty()) {
    const std::string_view token = sql.substr(0, token_length(sql));
    sql.remove_prefix(token.size());
    if (token == ")" && --depth == 0) break;
    if ((token == "(" && ++depth == 1) || (token == "," && depth == 1)) {
      definitions.emplace_back();
    } else if (depth > 0) {
      definitions.back() += token.starts_with("--") ? " " : token;
    }
  }
  return definitions;
}

std::vector<std::string> split_definitions(std::string_view sql) { return take_definitions(sql); }

std::string without_comments(std::string_view sql) {
  std::string plain;
  for (size_t length = 0; !sql.empty(); sql.remove_prefix(length)) {
    length = token_length(sql);
    const bool is_blank = sql.starts_with("--") || sql.starts_with("/*") || sql.find_first_of("\t\r\n") == 0;
    plain += is_blank ? " " : sql.substr(0, length);
  }
  return plain;
}

UniqueIndex parse_index(const std::string& creation) {
  const std::string plain = without_comments(creation);
  std::string_view rest = plain;
  UniqueIndex index{take_definitions(rest)};
  for (std::string& term : index.terms) {
    term.erase(term.find_last_not_of(' ') + 1);
    for (const std::string_view order : {" asc", " desc"}) {
      if (dialect().fold(term).ends_with(order)) term.resize(term.size() - order.size());
    }
  }
  constexpr std::string_view kWhere = "where";
  const size_t where = dialect().fold(rest).find(kWhere);
  if (where != std::string::npos) index.condition = rest.substr(where + kWhere.size());
  return index;
}

std::string creation_of(Database& database, const std::string& table) {
  return database
      .texts("SELECT sql FROM sqlite_schema WHERE type = 'table' AND name COLLATE NOCASE = " + quote_text(table))
      .at(0);
}

}  // namespace

std::vector<AddedColumn> added_columns(Database& database, const Layout& layout) {
  std::set<std::string> own = {std::string(kPlaceholder)};
  for (const StoredColumn& column : layout.columns) own.insert(dialect().fold(column.name));
  for (const StoredColumn& column : layout.generated) own.insert(dialect().fold(column.name));
  const std::string table = quote_text(layout.name);
  std::vector<std::string> definitions;
  std::vector<AddedColumn> added;
  for (Statement query(database, fmt::format("SELECT cid, name, hidden FROM pragma_table_xinfo({})", table));
       query.next();) {
    if (own.contains(dialect().fold(query.text(1)))) continue;
    if (definitions.empty()) definitions = split_definitions(creation_of(database, layout.name));
    added.push_back({query.text(1), definitions.at(query.integer(0)), query.integer(2) != 0});
  }
  return added;
}

bool has_own_declaration(Database& database, const Layout& layout) {
  const std::string sql = creation_of(database, layout.name);
  std::vector<std::string> definitions = split_definitions(sql);
  for (std::string& definition : definitions) definition.erase(0, definition.find_first_not_of(' '));
  const std::vector<std::string> defaults = database.texts(fmt::format(
      "SELECT coalesce(' DEFAULT ' || dflt_value, '') FROM pragma_table_xinfo({})", quote_text(layout.name)));

  std::set<std::string> columns;
  for (size_t i = 0; i < defaults.size(); ++i) {
    const std::string& definition = definitions.at(i);
    columns.insert(definition);
    if (definition.ends_with(defaults[i])) columns.insert(definition.substr(0, definition.size() - defaults[i].size()));
  }
  const auto is_there = [&](const StoredColumn& column) { return columns.contains(definition_of(column)); };
  const auto is_generated = [&](const StoredColumn& column) {
    return columns.contains(definition_of_generated(column));
  };
  std::vector<std::string> key;
  if (!layout.key.empty()) key.push_back(fmt::format("PRIMARY KEY ({})", layout.names(layout.key)));
  return sql.ends_with(')') && !layout.columns.empty() &&
         std::all_of(layout.columns.begin(), layout.columns.end(), is_there) &&
         std::ranges::all_of(layout.generated, is_generated) &&
         std::equal(key.begin(), key.end(), definitions.begin() + std::ssize(defaults), definitions.end());
}

std::vector<UniqueIndex> unique_indexes(Database& database, const std::string& table) {
  // Every table is declared by the sink, and SQLite cannot add a UNIQUE column, so each such index has a statement.
  std::vector<UniqueIndex> indexes;
  for (const std::string& creation : database.texts(fmt::format(
           R"(SELECT sql FROM pragma_index_list({}) JOIN sqlite_schema USING (name)
              WHERE "unique" AND type = 'index' AND sql NOT NULL ORDER BY name)",
           quote_text(table)))) {
    indexes.push_back(parse_index(creation));
  }
  return indexes;
}

bool has_unique_index(Database& database, const std::string& table) {
  return database.integer(fmt::format(R"(SELECT 1 FROM pragma_index_list({}) WHERE "unique" AND origin <> 'pk')",
                                      quote_text(table))) != 0;
}

}  // namespace fanlog::sqlite
