#include <catch2/catch.hpp>

#include "tests/harness/poll.h"
#include "tests/mysql_e2e/ddl/migrated_tree.h"

namespace fanlog::test {
namespace {

std::string columns_in(const SqliteFile& file, const std::string& table) {
  return file.sql(fmt::format(
      "SELECT group_concat(name, ' ') FROM (SELECT name FROM pragma_table_info('{}') ORDER BY name)", table));
}

// A SQLite file and a feed that must never get the values of `person.secret`, which all begin with "hush".
struct DiscreetTree : MigratedTree {
  DiscreetTree() {
    source.sql(
        "CREATE TABLE person (id INT PRIMARY KEY, secret VARCHAR(20), town VARCHAR(20)); INSERT INTO person VALUES (1, "
        "'hush1', 'Oslo')");
    add_sqlite().settings =
        fmt::format("[sink.lite.table.\"{}.person\"]\nexclude_columns = ['secret']\n", source.name());
    add_feed().settings = fmt::format("[sink.feed.table.\"{}.person\"]\nmask = {{ secret = 'null' }}\n", source.name());
    start();
  }

  void require_discretion(const std::string& columns) const {
    tree.wait();
    CHECK(columns_in(lite, "person") == columns);
    CHECK(lite.sql("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '_fanlog_*'") == "person");
    CHECK(lite.sql("SELECT count(*) FROM person") == source.sql("SELECT count(*) FROM person"));
    CHECK(!contains(feed(), "hush"));
    for (const std::filesystem::path& file : {tree.folder() / "lite.db", tree.folder() / "lite.db-wal"}) {
      CHECK(!(std::filesystem::exists(file) && contains(contents_of(file), "hush")));
    }
  }
};

}  // namespace

TEST_CASE("ordinary migrations of MySQL load nothing again", "[ddl][sample]") {
  MigratedTree rig;
  rig.source.sql("CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(5), b INT); INSERT INTO t VALUES (1, 'x', 2)");
  rig.add_mysql();
  rig.add_sqlite();
  rig.start();
  rig.source.sql(R"(SET time_zone = '+02:00';
      ALTER TABLE t ADD c DECIMAL(4,1) NOT NULL DEFAULT 2.75 AFTER id, ADD d DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6), MODIFY a VARCHAR(50);
      INSERT INTO t (id, a) VALUES (2, 'longer than five'); ALTER TABLE t CHANGE b e BIGINT, ADD b ENUM('u', 'v') NOT NULL, ADD UNIQUE (e);
      CREATE TABLE u SELECT * FROM t; CREATE TABLE v LIKE t; INSERT INTO v SELECT * FROM t; TRUNCATE u; CREATE INDEX i ON v (a);
      CREATE TEMPORARY TABLE t (z INT); ALTER TABLE t ADD y INT; DROP TEMPORARY TABLE t; RENAME TABLE t TO w, v TO t; OPTIMIZE TABLE w;
      CREATE TABLE gone (id INT); INSERT INTO gone VALUES (1); DROP TABLE gone; UPDATE w SET e = 7 WHERE id = 2;
      SET NAMES latin1, sql_mode = 'ANSI_QUOTES'; ALTER TABLE "w" RENAME COLUMN "a" TO "é"; DELETE FROM w WHERE id = 1)");
  rig.require_equal();
  CHECK_THAT(rig.origin_log(), !Catch::Contains("loads again"));
}

TEST_CASE("a view is no table whose definition the origin lacks", "[ddl][sample]") {
  MigratedTree rig;
  rig.source.sql(fmt::format(R"(CREATE TABLE t (id INT); CREATE VIEW v AS SELECT * FROM t; CREATE USER {0};
      GRANT SELECT, LOCK TABLES ON {0}.* TO {0}; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {0})",
                             rig.source.name()));
  rig.tree.add_origin("hq", rig.source.url(rig.source.name()));
  rig.add_sqlite();
  rig.start();
  // The origin works out all its warnings together, so this one shows that it has done so since its scan.
  rig.source.sql("CREATE TABLE _t_new LIKE t");
  eventually([&] { return contains(rig.tree.call({"status"}).said(), "_t_new"); }, "status to name the shadow");
  CHECK_THAT(rig.tree.call({"status", "--json"}).said(), !Catch::Contains("cannot read"));
}

TEST_CASE("rules follow a hidden column through MySQL's renames and online migrations", "[ddl][rules][sample]") {
  DiscreetTree rig;
  rig.source.sql("ALTER TABLE person CHANGE secret code VARCHAR(20); INSERT INTO person VALUES (2, 'hush2', 'Bern')");
  rig.require_discretion("id town");

  rig.source.sql(R"(CREATE TABLE _person_ghc (id INT, value TEXT); CREATE TABLE _person_gho LIKE person;
      ALTER TABLE _person_gho CHANGE code word VARCHAR(30) DEFAULT 'veiled', ADD age INT DEFAULT 3;
      INSERT INTO _person_gho (id, word, town) SELECT * FROM person)");
  rig.require_discretion("id town");
  eventually([&] { return contains(rig.tree.call({"status"}).said(), "_person_gho"); }, "status to name the shadow");
  rig.source.sql(
      "RENAME TABLE person TO _person_del, _person_gho TO person; INSERT INTO person VALUES (3, 'hush3', 'Riga', 4)");
  rig.require_discretion("age id town");
  // Definitions go to every sink, and only a mask keeps a default back.
  CHECK(!contains(MigratedTree::contents_under(rig.tree.data_of("feed")) + rig.feed(), "veiled"));

  // The tools can also swap in two steps.
  rig.source.sql(R"(CREATE TABLE _person_new (id INT PRIMARY KEY, word VARCHAR(30), town VARCHAR(20), age INT);
      ALTER TABLE _person_new RENAME COLUMN word TO phrase, DROP age; INSERT INTO _person_new SELECT id, word, town FROM person;
      DROP TABLE person; RENAME TABLE _person_new TO person; ALTER TABLE person ADD loud VARCHAR(30) AS (concat(phrase, '!')))");
  rig.require_discretion("id town");
}

TEST_CASE("DDL that is kept out of MySQL's log is noticed, and leaks nothing", "[ddl][rules]") {
  DiscreetTree rig;
  rig.source.sql(
      R"(SET sql_log_bin = 0; ALTER TABLE person CHANGE secret code VARCHAR(20), ADD age INT DEFAULT 3; SET sql_log_bin = 1;
      INSERT INTO person VALUES (2, 'hush2', 'Bern', 4))");
  rig.require_discretion("id town");
  eventually([&] { return contains(rig.tree.call({"status"}).said(), "column age of table"); },
             "status to name the column");
  CHECK_THAT(rig.tree.call({"status"}).said(), !Catch::Contains("spelling"));

  rig.tree.node("lite").settings += "rename_columns = { age = 'age' }\n";
  rig.tree.activate();
  rig.require_discretion("age id town");
  CHECK(rig.lite.sql("SELECT sum(age) FROM person") == "7");
}

TEST_CASE("MariaDB's ALTER in two phases counts once, and a versioned table is refused", "[ddl]") {
  if (!is_mariadb()) return;
  MigratedTree rig;
  rig.source.sql("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 1, 5), (2, 2, 5)");
  rig.add_sqlite();
  rig.start();
  rig.source.sql(
      "SET binlog_alter_two_phase = 1; ALTER TABLE t CHANGE a b INT, CHANGE b a INT, ADD c DATETIME(6) DEFAULT NOW(6), "
      "FORCE");
  CHECK_THROWS(rig.source.sql("SET binlog_alter_two_phase = 1; ALTER TABLE t DROP b, ADD UNIQUE (a)"));
  rig.source.sql("INSERT INTO t (id, a, b) VALUES (3, 4, 5)");
  rig.require_equal();

  rig.source.sql("CREATE TABLE past (id INT PRIMARY KEY) WITH SYSTEM VERSIONING; INSERT INTO past VALUES (1)");
  CHECK_THAT(rig.tree.await_error("hq", "system-versioned"), Catch::Contains("exclude"));
  rig.tree.await_error("lite", "system-versioned");
  CHECK(rig.tree.status_of("lite").state == "halted");
}

TEST_CASE("sysbench and pt-online-schema-change run under a rule that excludes a column", "[ddl][slow][sample]") {
  MigratedTree rig;
  const std::string port = std::to_string(rig.source.port());
  const auto sysbench = [&](const std::string& step) {
    return Command{{"/usr/bin/sysbench", "oltp_write_only", "--mysql-host=127.0.0.1", "--mysql-port=" + port,
                    "--mysql-user=root", "--mysql-db=" + rig.source.name(), "--table-size=5000", "--threads=2",
                    "--rate=100", "--time=0", "--mysql-ignore-errors=all", step}};
  };
  output_of(sysbench("prepare"));
  rig.source.sql(
      "ALTER TABLE sbtest1 ADD secret VARCHAR(20) DEFAULT 'none'; UPDATE sbtest1 SET secret = concat('hush', id)");
  const auto rule = [&](const std::string& sink) {
    return fmt::format("[sink.{}.table.\"{}.sbtest1\"]\nexclude_columns = ['secret']\n", sink, rig.source.name());
  };
  rig.add_sqlite().settings = rule("lite");
  rig.add_feed().settings = rule("feed");
  rig.compares_sqlite = false;
  rig.add_mysql();
  rig.start();
  {
    const Process writers(sysbench("run"));
    for (const std::string change : {"ADD note VARCHAR(9) DEFAULT 'new' AFTER k", "CHANGE secret code VARCHAR(30)"}) {
      output_of({{"/usr/bin/pt-online-schema-change", "--execute", "--alter", change, "--no-check-alter",
                  "--no-version-check", "--recursion-method=none", "--chunk-size=500", "--sleep=0.1",
                  fmt::format("h=127.0.0.1,P={},u=root,D={},t=sbtest1", port, rig.source.name())}});
    }
    REQUIRE(writers.running());
  }
  rig.require_equal();
  CHECK(rig.source.sql("SELECT count(*) > 1000 FROM sbtest1 WHERE code LIKE 'hush%'") == "1");
  CHECK(columns_in(rig.lite, "sbtest1") == "c id k note pad");
  CHECK(rig.tree.call({"compare", "lite"}).status == 0);
  CHECK(!contains(rig.feed(), "hush"));
  CHECK(!contains(rig.feed(), "_sbtest1_"));
}

TEST_CASE("a table that the stream has yet to learn of is not taken for new", "[ddl][sample]") {
  MigratedTree rig;
  const MysqlDatabase other = MysqlServer::shared().create_database();
  other.sql(
      "CREATE TABLE moved (id INT PRIMARY KEY, e ENUM('a', 'b') CHARSET binary); INSERT INTO moved VALUES (1, 'a')");
  rig.source.sql("CREATE TABLE t (id INT)");
  rig.add_sqlite();
  rig.start();
  rig.source.sql(fmt::format(R"(RENAME TABLE {}.moved TO moved;
      CREATE TABLE IF NOT EXISTS moved (id INT PRIMARY KEY, e ENUM('a', 'b') CHARSET binary); INSERT INTO moved VALUES (2, 'b'))",
                             other.name()));
  rig.tree.wait();
  CHECK(rig.lite.sql("SELECT id, e FROM moved ORDER BY id") == "1|a\n2|b");
}

}  // namespace fanlog::test
