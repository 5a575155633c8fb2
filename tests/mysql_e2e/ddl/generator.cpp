// Each random choice is a statement of its own, as the order in which a call's arguments are worked out differs between
// compilers, and a seed must mean the same script everywhere.

#include "tests/mysql_e2e/ddl/generator.h"

#include <algorithm>

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::test {
namespace {

using Texts = std::vector<std::string>;

// A column changes its type only within a family.
struct TypeFamily {
  // The names that the server's catalog has for them, each between spaces.
  std::string names;
  Texts types;
  Texts values;
};

const std::vector<TypeFamily>& type_families() {
  static const std::vector<TypeFamily> families{
      {" tinyint smallint mediumint int bigint decimal ",
       {"BOOL", "SMALLINT UNSIGNED", "MEDIUMINT", "INT", "INT(6) ZEROFILL", "BIGINT", "BIGINT UNSIGNED", "DECIMAL(6,2)",
        "NUMERIC(9,2)", "DEC(7,0)"},
       {"0", "1", "7", "2.5", "'42'", "99.995"}},
      {" float double ", {"FLOAT", "DOUBLE", "REAL"}, {"0", "-1.5", "0.1", "1e10"}},
      {" char varchar tinytext text mediumtext ",
       {"CHAR(8)", "VARCHAR(8)", "VARCHAR(40)", "VARCHAR(20) CHARACTER SET latin1", "VARCHAR(12) COLLATE utf8mb4_bin",
        "NVARCHAR(30)", "TEXT"},
       {"''", "'a'", "'Ab '", "'é€'", "'it''s'", R"('a\\b')", "'x, y)'"}},
      {" enum ", {"ENUM('x', 'y')", "ENUM('x', 'y', 'z')", "ENUM('y', 'x', 'é')"}, {"'x'", "'y'"}},
      {" set ", {"SET('x', 'y')", "SET('x', 'y', 'z')", "SET('y', 'x')"}, {"''", "'x'", "'y,x'"}},
      {" binary varbinary blob ", {"BINARY(4)", "VARBINARY(4)", "VARBINARY(20)", "BLOB"}, {"''", "'ab'", "x'00ff'"}},
      {" bit ", {"BIT(3)", "BIT(12)"}, {"b'101'", "0", "6"}},
      {" date datetime timestamp ",
       {"DATE", "DATETIME", "DATETIME(3)", "TIMESTAMP(6)"},
       {"'2031-02-03'", "'1999-12-31 23:59:58'", "'2031-02-03 04:05:06.25'", "CURRENT_TIMESTAMP"}},
      {" time ", {"TIME", "TIME(4)"}, {"'04:05:06'", "'23:00:00.5'"}},
      {" year ", {"YEAR"}, {"2031", "'1999'"}}};
  return families;
}

constexpr size_t kDateFamily = 7;

const Texts& column_names() {
  static const Texts names{"a", "b", "c", "d", "e", "`f g`", "`order`"};
  return names;
}

const Texts& table_names() {
  static const Texts names{"t1", "t2", "t3", "t4", "t5"};
  return names;
}

}  // namespace

MysqlGenerator::MysqlGenerator(const MysqlDatabase& database, uint32_t seed) : session_(database), random_(seed) {
  attempt("SET sql_mode = 'STRICT_TRANS_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE', explicit_defaults_for_timestamp = 1");
  for (int made = 0; made < 3;) made += create_table() ? 1 : 0;
}

bool MysqlGenerator::attempt(const std::string& sql) {
  try {
    session_.query(sql);
  } catch (const Error&) {
    return false;
  }
  script_ += sql + ";\n";
  return true;
}

std::vector<std::string> MysqlGenerator::tables() {
  Texts names;
  for (const MysqlSession::Record& record : session_.query("SHOW TABLES")) names.push_back(*record[0]);
  std::ranges::sort(names);
  return names;
}

std::vector<MysqlGenerator::Column> MysqlGenerator::columns_of(const std::string& table) {
  std::vector<Column> columns;
  for (const MysqlSession::Record& record : session_.query("SHOW COLUMNS FROM " + table)) {
    if (record[0] == "id" || record[0] == "up") continue;
    const std::string type = ' ' + record[1]->substr(0, record[1]->find_first_of("( ")) + ' ';
    const auto family = std::ranges::find_if(
        type_families(), [&](const TypeFamily& each) { return each.names.find(type) != std::string::npos; });
    columns.push_back({backquoted(*record[0]), static_cast<size_t>(family - type_families().begin()),
                       record[5]->starts_with("VIRTUAL") || record[5]->starts_with("STORED")});
  }
  return columns;
}

void MysqlGenerator::run(int steps) {
  for (int done = 0; done < steps;) done += step() ? 1 : 0;
}

bool MysqlGenerator::step() {
  const Texts names = tables();
  const std::string table = any(names);
  const size_t dice = below(100);
  if (dice < 50) return change_rows(table);
  if (dice < 78) return attempt(alteration(table));
  if (dice < 86) return change_table(table);
  if (dice < 90) return migrate_online(table);
  if (dice < 94) return create_table();
  if (dice < 96) return names.size() > 1 && attempt("DROP TABLE " + table);
  return attempt(any(Texts{"SET time_zone = '+05:30'", "SET time_zone = '+00:00'", "SET binlog_row_image = MINIMAL",
                           "SET binlog_row_image = FULL"}));
}

std::string MysqlGenerator::any_id() { return std::to_string(1 + below(12)); }

std::string MysqlGenerator::column_definition(size_t family) {
  std::string text = any(type_families()[family].types);
  const bool is_required = chance(30);
  text += is_required ? " NOT NULL" : " NULL";
  // Without a default, the old rows would get a zero date.
  if (chance(50) || (is_required && family == kDateFamily)) text += " DEFAULT " + any(type_families()[family].values);
  return text;
}

std::string MysqlGenerator::foreign_key() {
  const Texts actions{"CASCADE", "CASCADE", "SET NULL", "RESTRICT"};
  std::string text = "FOREIGN KEY (up) REFERENCES " + any(table_names());
  text += " (id) ON DELETE " + any(actions);
  return text + " ON UPDATE " + any(actions);
}

bool MysqlGenerator::create_table() {
  const std::string table = any(table_names());
  Texts parts{any(Texts{"id INT PRIMARY KEY", "id INT PRIMARY KEY", "id INT AUTO_INCREMENT KEY", "id INT"}), "up INT"};
  for (const std::string& name : column_names()) {
    if (chance(35)) parts.push_back(name + ' ' + column_definition(below(type_families().size())));
  }
  if (chance(75)) parts.push_back(foreign_key());
  if (!attempt(fmt::format("CREATE TABLE {} ({})", table, join(parts, ", ")))) return false;
  for (int rows = 0; rows < 8; ++rows) attempt(insertion(table));
  return true;
}

std::string MysqlGenerator::insertion(const std::string& table) {
  Texts names{"id", "up"};
  Texts values{any_id(), chance(15) ? "NULL" : any_id()};
  for (const Column& column : columns_of(table)) {
    if (column.is_generated) continue;
    names.push_back(column.name);
    values.push_back(chance(10) ? "NULL" : any(type_families().at(column.family).values));
  }
  return fmt::format("{} INTO {} ({}) VALUES ({})", chance(20) ? "REPLACE" : "INSERT", table, join(names, ", "),
                     join(values, ", "));
}

bool MysqlGenerator::change_rows(const std::string& table) {
  const std::vector<Column> columns = columns_of(table);
  const size_t dice = below(100);
  const std::string rows = fmt::format(" WHERE id % 4 = {}", below(4));
  std::string sql = "DELETE FROM " + table + rows;
  if (dice < 35) {
    sql = insertion(table);
  } else if (dice < 50) {
    sql = fmt::format("UPDATE {} SET id = id + {}{}", table, any(Texts{"20", "-1", "1"}), rows);
  } else if (dice < 60) {
    sql = fmt::format("UPDATE {} SET up = {}{}", table, any_id(), rows);
  } else if (dice < 75 && !columns.empty()) {
    const Column& column = any(columns);
    sql =
        fmt::format("UPDATE {} SET {} = {}{}", table, column.name, any(type_families().at(column.family).values), rows);
  }
  if (!chance(20)) return attempt(sql);
  const bool is_unchecked = chance(50);
  attempt(is_unchecked ? "SET foreign_key_checks = 0" : "START TRANSACTION");
  const bool is_accepted = attempt(sql);
  attempt(insertion(table));
  attempt(is_unchecked ? "SET foreign_key_checks = 1" : chance(70) ? "COMMIT" : "ROLLBACK");
  return is_accepted;
}

std::string MysqlGenerator::clause(const std::string& table, const std::vector<Column>& columns) {
  const std::string name = any(column_names());
  const std::string place = any(Texts{"", "", "", " FIRST", " AFTER id", " AFTER up"});
  const size_t dice = below(100);
  if (dice < 25 || columns.empty())
    return "ADD " + name + ' ' + column_definition(below(type_families().size())) + place;
  const Column& column = any(columns);
  if (dice < 37) return "DROP " + column.name;
  if (dice < 49) return fmt::format("RENAME COLUMN {} TO {}", column.name, name);
  if (dice < 55) return fmt::format("RENAME COLUMN {0} TO {1}, RENAME COLUMN {1} TO {0}", column.name, name);
  if (dice < 62) return fmt::format("CHANGE {} {} {}{}", column.name, name, column_definition(column.family), place);
  if (dice < 76) return fmt::format("MODIFY {} {}{}", column.name, column_definition(column.family), place);
  if (dice < 80)
    return fmt::format("ALTER {} SET DEFAULT {}", column.name, any(type_families().at(column.family).values));
  if (dice < 84) return fmt::format("ADD INDEX ({}, id)", column.name);
  if (dice < 88)
    return fmt::format("ADD {} INT {}", name,
                       any(Texts{"AS (id * 2)", "AS (up + 1)", "AS (id + 3) STORED", "DEFAULT (1 + 2)"}));
  if (dice < 92) return "ADD " + foreign_key();
  return any(Texts{"DROP PRIMARY KEY", "ADD PRIMARY KEY (id)", "DROP FOREIGN KEY " + table + "_ibfk_1", "FORCE",
                   "CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci", "DEFAULT CHARSET latin1"});
}

std::string MysqlGenerator::alteration(const std::string& table) {
  const std::vector<Column> columns = columns_of(table);
  Texts clauses{clause(table, columns)};
  while (chance(35)) clauses.push_back(clause(table, columns));
  const std::string comment = any(Texts{"", "", "/* DROP a, */ ", "/*!40000 */ "});
  return fmt::format("ALTER {}TABLE {} {}", comment, table, join(clauses, ", "));
}

bool MysqlGenerator::change_table(const std::string& table) {
  const std::string other = any(table_names());
  const size_t dice = below(5);
  if (dice == 0) return attempt("TRUNCATE " + table);
  if (dice == 1) return attempt(fmt::format("RENAME TABLE {0} TO aside, {1} TO {0}, aside TO {1}", table, other));
  if (dice == 2) return attempt(fmt::format("ALTER TABLE {} RENAME TO {}", table, other));
  if (dice == 3) return attempt(fmt::format("CREATE TABLE {} LIKE {}", other, table));
  return attempt(fmt::format("CREATE TABLE {} SELECT * FROM {}", other, table));
}

bool MysqlGenerator::migrate_online(const std::string& table) {
  Texts names{"id", "up"};
  for (const Column& column : columns_of(table)) {
    if (!column.is_generated) names.push_back(column.name);
  }
  if (!attempt(fmt::format("CREATE TABLE _{0}_gho LIKE {0}", table))) return false;
  attempt(fmt::format("INSERT INTO _{0}_gho ({1}) SELECT {1} FROM {0}", table, join(names, ", ")));
  attempt(alteration(fmt::format("_{}_gho", table)));
  attempt(fmt::format("RENAME TABLE {0} TO _{0}_del, _{0}_gho TO {0}", table));
  return attempt(fmt::format(
      "SET foreign_key_checks = 0; DROP TABLE IF EXISTS _{0}_del, _{0}_gho; SET foreign_key_checks = 1", table));
}

}  // namespace fanlog::test
