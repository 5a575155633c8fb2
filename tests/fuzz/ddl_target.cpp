// MySQL's DDL: followed on a small schema, and turned into the stream's definitions.

#include "origin/mysql/catalog/definitions.h"
#include "origin/mysql/ddl/create_table.h"
#include "origin/mysql/ddl/reconcile.h"
#include "origin/mysql/ddl/statements.h"
#include "support/error.h"
#include "tests/fuzz/target.h"

namespace fanlog::fuzz {
namespace {

constexpr std::string_view kDdlSchema =
    "CREATE DATABASE shop CHARSET utf8mb4\n"
    "CREATE TABLE p (id INT PRIMARY KEY, a VARCHAR(9) UNIQUE, b TEXT, c INT AS (id + 1))\n"
    "CREATE TABLE t (id INT, p INT, a ENUM('x', 'y'), FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)\n";

mysql_source::ServerFacts ddl_server(bool is_mariadb) {
  return {.is_mariadb = is_mariadb,
          .version = is_mariadb ? 101100U : 80400U,
          .charsets = {{"utf8mb4", {"utf8mb4_general_ci", 4}},
                       {"utf8mb3", {"utf8mb3_general_ci", 3}},
                       {"latin1", {"latin1_swedish_ci", 1}},
                       {"binary", {"binary", 1}}},
          .collations = {{45, "utf8mb4_general_ci"}}};
}

// The first byte chooses the server and the sql_mode, and each line is a statement.
void follow_ddl(std::string_view bytes) {
  using namespace mysql_source;
  const unsigned choice = bytes.empty() ? 0 : static_cast<unsigned char>(bytes.front());
  const ServerFacts server = ddl_server((choice & 1U) != 0);
  const std::string script = std::string(kDdlSchema) + std::string(bytes.substr(bytes.empty() ? 0 : 1));
  const NameScope scope{"shop", (choice & 2U) != 0 ? 1 : 0};
  Catalog catalog;
  SchemaCache schemas;
  for (size_t start = 0; start < script.size();) {
    const size_t end = std::min(script.find('\n', start), script.size());
    const Statement statement{
        .text = script.substr(start, end - start),
        .database = "shop",
        .sql_mode = (choice & sql_mode::kAnsiQuotes) | ((choice & 8U) != 0 ? sql_mode::kNoBackslashEscapes : 0),
        .connection_collation = 45,
        .time_zone = "+02:00",
        .time = 1'900'000'000'000'000,
        .server_version = server.version,
        .is_mariadb = server.is_mariadb};
    SchemaEdit edit(schemas.of(catalog, scope), scope, start);
    follow_statement({statement, server}, true, edit);
    catalog.apply(catalog.refine(catalog_change_of(edit, catalog, {}, server)));
    // The catalog is all that the origin keeps, so it must give back each table.
    const Schema& stored = schemas.of(catalog, scope);
    FANLOG_ASSERT(stored.by_id.size() == edit.schema().by_id.size() && stored.by_name.size() == stored.by_id.size());
    for (const auto& [id, table] : edit.schema().by_id) {
      FANLOG_ASSERT(!table->shadow_of.empty() || *stored.by_id.at(id) == *table);
    }
    start = end + 1;
  }
}

void read_shown_table(std::string_view text) {
  using namespace mysql_source;
  const ServerFacts server = ddl_server(true);
  const TableName name{"shop", "t"};
  SchemaEdit edit({}, {"shop"}, 0);
  for (int time = 0; time < 2; ++time) reconcile({{name, parse_shown_table(std::string(text), name, server)}}, edit);
  catalog_change_of(edit, {}, {}, server);
}

}  // namespace

Target ddl_target() {
  const std::string table =
      "CREATE TABLE `t` (`a` int(11) unsigned NOT NULL AUTO_INCREMENT, b decimal(5,1) DEFAULT -2.75, c bit(9) DEFAULT "
      "b'1', "
      "d set('x','y') CHARACTER SET latin1 DEFAULT 'y,x', e timestamp(3) NULL DEFAULT current_timestamp(3), f "
      "binary(2) DEFAULT 0x61, "
      "g float GENERATED ALWAYS AS (`a` * 2) STORED, PRIMARY KEY (`a`), KEY k (b DESC, d(1)), CONSTRAINT f FOREIGN KEY "
      "(a) "
      "REFERENCES shop.t (a) ON UPDATE SET NULL) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 /*!50100 PARTITION BY HASH (a) "
      "*/";
  return {{"statements",
           follow_ddl,
           {"0" + table,
            "1ALTER TABLE p CHANGE a b NCHAR(3) FIRST, RENAME COLUMN b TO a, DROP c, ADD (d DATETIME DEFAULT "
            "'2031-02-03 04:05:06')",
            "5ALTER IGNORE TABLE \"t\" ADD IF NOT EXISTS e YEAR NOT NULL AFTER a, ALTER a SET DEFAULT 'x', DROP "
            "FOREIGN KEY t_ibfk_1",
            "0CREATE TABLE _p_gho LIKE p\nALTER TABLE _p_gho MODIFY id BIGINT\nRENAME TABLE p TO _p_del, _p_gho TO "
            "p\nDROP TABLE _p_del",
            "1ALTER TABLE p CONVERT TO CHARSET latin1, RENAME other.q\nALTER TABLE t EXCHANGE PARTITION x WITH TABLE "
            "u\nTRUNCATE t",
            "3SET STATEMENT x = 1 FOR CREATE UNIQUE INDEX i ON P (a(3)) # y\nDROP INDEX i ON p\n/*M!100000 DROP "
            "DATABASE shop */"}},
          {"shown table", read_shown_table, {table}}};
}

}  // namespace fanlog::fuzz
