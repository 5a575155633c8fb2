#include "tests/mysql_e2e/target/postgres_copy.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <cstdlib>

#include "support/text/text.h"
#include "tests/harness/compare/compare_lines.h"
#include "tests/harness/mysql/mysql_session.h"
#include "tests/harness/session.h"

namespace fanlog::test {
namespace {

using Records = std::vector<Session::Record>;

// Each column's name, and its type beneath any domains.
Records copied_columns(Session& source, const std::string& table) {
  return source.query(fmt::format(R"(
    WITH RECURSIVE typed (number, name, type) AS (
      SELECT attnum, attname, atttypid FROM pg_attribute
      WHERE attrelid = {}::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
      UNION ALL
      SELECT number, name, typbasetype FROM typed JOIN pg_type ON oid = type WHERE typtype = 'd')
    SELECT name, typname FROM typed JOIN pg_type ON oid = type WHERE typtype <> 'd' ORDER BY number)",
                                  quote_text(table)));
}

// Brings either side's text of a value to one spelling.
std::string common_spelling(const std::string& type, std::string text) {
  if (type == "float4") return fmt::format("{}", static_cast<float>(std::strtod(text.c_str(), nullptr)));
  if (type == "float8") return fmt::format("{}", std::strtod(text.c_str(), nullptr));
  if (type == "bool") return text == "t" ? "1" : text == "f" ? "0" : text;
  if (type == "bpchar") return text.substr(0, text.find_last_not_of(' ') + 1);
  if (type != "time" && type != "timestamp" && type != "timestamptz") return text;
  if (text.ends_with("+00")) text.resize(text.size() - 3);
  if (text.find('.') != std::string::npos) text.resize(text.find_last_not_of('0') + 1);
  return text.ends_with('.') ? text.substr(0, text.size() - 1) : text;
}

std::vector<std::string> spelt_rows(const Records& columns, const Records& rows) {
  std::vector<std::string> lines;
  for (const Session::Record& row : rows) {
    std::string& line = lines.emplace_back();
    for (size_t i = 0; i < columns.size(); ++i) {
      const std::string text = row[i + 1] ? common_spelling(*columns[i][1], *row[i + 1]) : "";
      line += row[i + 1] ? fmt::format("{}#{:x} ", text.substr(0, 60), std::hash<std::string>()(text)) : "null ";
    }
  }
  return lines;
}

std::string table_difference(Session& source, const std::string& table, MysqlSession& target, const std::string& name) {
  const Records columns = copied_columns(source, table);
  Records stored = target.query("SHOW COLUMNS FROM " + backquoted(name));
  std::erase_if(stored, [](const Session::Record& column) { return column[0] == "_fanlog_none"; });
  if (stored.size() != columns.size())
    return fmt::format("{} has {} columns for {}\n", name, stored.size(), columns.size());
  std::string ours = "1";
  std::string theirs = "1";
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!stored[i][0]->starts_with(*columns[i][0]))
      return fmt::format("{} has {} for {}\n", name, *stored[i][0], *columns[i][0]);
    const std::string& type = *columns[i][1];
    ours += ',' + quote_name(*columns[i][0]);
    const char* form = type == "bytea"             ? R"(,concat('\\x', lower(hex({}))))"
                       : type.starts_with("float") ? ",{} * 1e0"
                                                   : ",{}";
    theirs += fmt::format(fmt::runtime(form), backquoted(*stored[i][0]));
  }
  return line_difference("rows of " + name,
                         spelt_rows(columns, source.query(fmt::format("SELECT {} FROM ONLY {}", ours, table))),
                         spelt_rows(columns, target.query(fmt::format("SELECT {} FROM {}", theirs, backquoted(name)))));
}

std::string copy_difference(const Database& source, const MysqlDatabase& target) {
  Session original(source);
  original.query(kSameOutput);
  MysqlSession copy(target);
  const Records tables = original.query(R"(
    SELECT c.oid::regclass, CASE nspname WHEN 'public' THEN relname::text ELSE nspname || '_' || relname END
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind = 'r' AND relpersistence = 'p' AND nspname !~ '^(pg_|information_schema$|fanlog$)')");
  REQUIRE_FALSE(tables.empty());
  std::vector<std::string> ours;
  std::vector<std::string> theirs;
  for (const Session::Record& table : tables) ours.push_back(*table[1]);
  for (const Session::Record& table : copy.query("SHOW FULL TABLES")) {
    if (table[1] != "VIEW" && !table[0]->starts_with("_fanlog_")) theirs.push_back(*table[0]);
  }
  std::string found = line_difference("tables", ours, theirs);
  if (!found.empty()) return found;
  for (const Session::Record& table : tables) found += table_difference(original, *table[0], copy, *table[1]);
  return found;
}

}  // namespace

PostgresIntoMysql::PostgresIntoMysql(const std::string& encoding) : source(PostgresServer::shared(), encoding) {
  my.sql(
      fmt::format("CREATE USER {0} IDENTIFIED BY 'secret';"
                  "GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, CREATE VIEW, TRIGGER ON {0}.* TO {0}",
                  my.name()));
  tree.add_origin("hq", source.url());
  tree.add_sink("my", "hq", my.url(my.name() + ":secret"));
}

void PostgresIntoMysql::start_with(const std::string& setup) {
  source.sql(setup);
  tree.start();
  tree.wait();
}

void PostgresIntoMysql::require_equal_copy() const {
  tree.wait();
  REQUIRE(copy_difference(source, my) == "");
  REQUIRE_THAT(tree.run({"compare"}), Catch::Contains("my: equal"));
}

}  // namespace fanlog::test
