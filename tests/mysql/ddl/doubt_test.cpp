// What the parser does with statements that no server of today would log.

#include <catch2/catch.hpp>

#include "origin/mysql/ddl/lineage.h"
#include "origin/mysql/ddl/statements.h"
#include "origin/mysql/ddl/tokens.h"

namespace fanlog::test {
namespace {

struct Following {
  mysql_source::SchemaEdit::Notes follow(mysql_source::Statement statement) {
    statement.database = "shop";
    mysql_source::SchemaEdit edit(schema, {"shop"}, ++statements);
    kind = follow_statement({statement, server}, true, edit);
    schema = edit.schema();
    return edit.notes();
  }

  const mysql::NativeTable& only_table() const { return *schema.by_id.begin()->second; }

  mysql_source::ServerFacts server{.charsets = {{"ascii", {"ascii_bin"}}}};
  mysql_source::Schema schema;
  mysql_source::StatementKind kind{};
  uint64_t statements = 0;
};

}  // namespace

TEST_CASE_METHOD(Following, "DDL that is not understood puts its table in doubt", "[ddl]") {
  follow({"CREATE TABLE t (a INT, secret INT) CHARSET ascii"});
  for (const char* sql :
       {"ALTER TABLE t SHUFFLE ROWS", "ALTER TABLE t ADD b INT SPARKLING", "ALTER TABLE t DROP nothing",
        "REPAIR TABLE shop.t", "POLISH t", "ALTER TABLE t COMMENT 'open"}) {
    CAPTURE(sql);
    CHECK(follow({sql}).stale.size() == 1);
  }
  CHECK(follow({.text = "TRUNCATE t", .is_thread_specific = true}).stale.size() == 1);
  CHECK(follow({.text = "DROP TABLE t", .error_code = 1051}).stale.size() == 1);

  // A rename still counts beside a clause that is not known.
  CHECK(follow({"ALTER TABLE t SHUFFLE ROWS, CHANGE secret plain INT SPARKLING"}).stale.size() == 1);
  CHECK(only_table().columns[1].former_names == std::vector<std::string>{"secret"});
}

TEST_CASE_METHOD(Following, "a new table in doubt has no type that a target would refuse", "[ddl]") {
  CHECK(follow({.text = "CREATE TABLE t (a NUMBER(5) PRIMARY KEY) CHARSET ascii",
                .sql_mode = mysql_source::sql_mode::kOracle,
                .is_mariadb = true})
            .stale.size() == 1);
  CHECK(only_table().columns[0].type.name == "longblob");
  CHECK(only_table().indexes.empty());
}

TEST_CASE_METHOD(Following, "DML in statement format is told from DDL", "[ddl]") {
  for (const char* sql : {"/* x */ insert into t values (1)", "UPDATE mysql.a, t SET t.b = 1", "SELECT f()",
                          "ANALYZE DELETE FROM t", "ANALYZE FORMAT = JSON UPDATE t SET b = 1",
                          "SET STATEMENT a = 1 FOR DELETE FROM t", "DELETE FROM mysql.a USING mysql.a JOIN t"}) {
    CAPTURE(sql);
    follow({sql});
    CHECK(kind == mysql_source::StatementKind::RowChange);
  }
  for (const char* sql : {"INSERT INTO mysql.heartbeat (id) VALUES (1)", "GRANT SELECT ON t TO a",
                          "DROP TEMPORARY TABLE t", "ANALYZE TABLE t", "# nothing"}) {
    CAPTURE(sql);
    CHECK(follow({sql}).touched.empty());
    CHECK(kind == mysql_source::StatementKind::Definition);
  }
}

TEST_CASE_METHOD(Following, "a column that may have been renamed unseen is marked", "[ddl]") {
  follow({"CREATE TABLE t (id INT, a INT, b INT) CHARSET ascii"});
  const mysql::NativeTable earlier = only_table();
  follow({"ALTER TABLE t CHANGE a b INT, CHANGE b a INT, ADD c INT"});
  mysql::NativeTable shown = only_table();
  mysql_source::pair_columns(shown, earlier);
  using Names = std::vector<std::string>;
  CHECK(shown.columns[0].possible_sources.empty());
  CHECK(shown.columns[1].possible_sources == Names{"a", "b"});
  CHECK(shown.columns[2].possible_sources == Names{"a", "b"});
  CHECK(shown.columns[3].possible_sources == Names{"id", "a", "b"});
}

}  // namespace fanlog::test
