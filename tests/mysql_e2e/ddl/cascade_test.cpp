#include <fmt/format.h>

#include <catch2/catch.hpp>

#include "tests/e2e/rig/status_json.h"
#include "tests/e2e/rig/workload.h"
#include "tests/harness/mysql/mysql_session.h"
#include "tests/harness/poll.h"
#include "tests/mysql_e2e/ddl/migrated_tree.h"

namespace fanlog::test {
namespace {

constexpr const char* kFleets = R"(
    CREATE TABLE fleet (id INT PRIMARY KEY);
    CREATE TABLE van (fleet INT, number INT, colour VARCHAR(9), PRIMARY KEY (fleet, number),
                      FOREIGN KEY (fleet) REFERENCES fleet (id) ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE trip (id INT PRIMARY KEY, fleet INT, van INT, miles INT,
                       FOREIGN KEY (fleet, van) REFERENCES van (fleet, number) ON DELETE SET NULL ON UPDATE CASCADE);
    CREATE TABLE scratch (fleet INT, van INT, FOREIGN KEY (fleet, van) REFERENCES van (fleet, number) ON DELETE CASCADE ON UPDATE SET NULL);
    INSERT INTO fleet VALUES (1), (2), (3), (4), (5);
    INSERT INTO van SELECT a.id, b.id, 'red' FROM fleet a, fleet b WHERE b.id < 3;
    INSERT INTO trip SELECT fleet * 10 + number, fleet, number, 5 FROM van;
    INSERT INTO scratch SELECT fleet, number FROM van UNION ALL SELECT fleet, number FROM van)";

}  // namespace

TEST_CASE("cascades reach every kind of target without a load", "[cascade][sample]") {
  MigratedTree rig;
  rig.source.sql(kFleets);
  rig.add_mysql();
  rig.add_postgres();
  rig.add_sqlite();
  rig.start();
  rig.await_keys(3);
  // On MySQL the rename of a column that a key points to costs loads, as the next test shows.
  const std::string number = is_mariadb() ? "plate" : "number";
  rig.source.sql(fmt::format(R"(DELETE FROM fleet WHERE id = 1; UPDATE fleet SET id = 22 WHERE id = 2;
      SET foreign_key_checks = 0; DELETE FROM fleet WHERE id = 3; SET foreign_key_checks = 1;
      ALTER TABLE van ADD seats INT DEFAULT 3 FIRST, RENAME COLUMN {}; RENAME TABLE fleet TO depot;
      ALTER TABLE trip RENAME COLUMN van TO plate;
      CREATE TABLE boss (id INT PRIMARY KEY, above INT, FOREIGN KEY (above) REFERENCES boss (id) ON DELETE CASCADE);
      INSERT INTO boss VALUES (1, 1), (2, 1), (3, 2), (4, NULL))",
                             is_mariadb() ? "number TO plate" : "colour TO paint"));
  rig.require_equal();

  // The keys outlast a crash, and a minimal image is enough to keep them.
  rig.tree.kill("hq");
  rig.source.sql(fmt::format(
      R"(SET binlog_row_image = MINIMAL; UPDATE trip SET fleet = 5 WHERE id = 41; DELETE FROM van WHERE fleet = 22 AND {} = 1;
      SET binlog_row_image = FULL; REPLACE INTO depot VALUES (4); UPDATE depot SET id = 6 WHERE id = 5; DELETE FROM boss WHERE id = 1)",
      number));
  rig.tree.start();
  rig.require_equal();
  CHECK_THAT(rig.origin_log(), !Catch::Contains("loads again"));
  CHECK(count_in(rig.origin_log(), "for its foreign keys") == 3);
}

TEST_CASE("copies keep the rows that a foreign key spares after its parent's column is renamed", "[cascade][sample]") {
  MigratedTree rig;
  rig.source.sql(R"(CREATE TABLE van (fleet INT, number INT, PRIMARY KEY (fleet, number));
      CREATE TABLE trip (id INT PRIMARY KEY, fleet INT, van INT,
                         CONSTRAINT by_van FOREIGN KEY (fleet, van) REFERENCES van (fleet, number) ON DELETE CASCADE);
      INSERT INTO van VALUES (1, 1), (1, 2), (1, 3), (1, 4); INSERT INTO trip SELECT number, fleet, number FROM van)");
  rig.add_sqlite();
  rig.start();
  rig.await_keys(1);
  // MySQL 8.4 stops enforcing the key here, and starts again when the child is rebuilt.
  rig.source.sql("ALTER TABLE van RENAME COLUMN number TO plate, FORCE; DELETE FROM van WHERE plate = 1");
  rig.require_equal();
  rig.source.sql("ALTER TABLE trip FORCE; DELETE FROM van WHERE plate = 2");
  rig.require_equal();
  if (!is_mariadb()) CHECK_THAT(await_words(rig.tree, "hq", "by_van of"), Catch::Contains("add it again"));

  const size_t reads = count_in(rig.origin_log(), "for its foreign keys");
  rig.source.sql(R"(SET foreign_key_checks = 0; ALTER TABLE trip DROP FOREIGN KEY by_van;
      ALTER TABLE trip ADD CONSTRAINT by_van FOREIGN KEY (fleet, van) REFERENCES van (fleet, plate) ON DELETE CASCADE)");
  rig.await_keys(reads + 1);
  rig.require_equal();
  const size_t reloads = count_in(rig.origin_log(), "loads again");
  rig.source.sql("DELETE FROM van WHERE plate = 3");
  rig.require_equal();
  CHECK(rig.lite.sql("SELECT id FROM trip WHERE id > 1") == "4");
  CHECK(count_in(rig.origin_log(), "loads again") == reloads);
}

TEST_CASE("cascades pass through excluded tables, cross filters, and give a feed whole rows", "[cascade]") {
  MigratedTree rig;
  rig.source.sql(kFleets);
  rig.tree.node("hq").settings = fmt::format("tables = ['{}.trip']\n", rig.source.name());
  rig.add_sqlite().settings = fmt::format("[sink.lite.table.\"{}.trip\"]\nwhere = 'fleet > 3'\n", rig.source.name());
  rig.add_feed();
  rig.start();
  rig.await_keys(2);
  rig.source.sql(
      "UPDATE fleet SET id = 22 WHERE id = 2; ALTER TABLE trip ADD fare INT DEFAULT 9; DELETE FROM fleet WHERE id = 4");
  rig.tree.wait();
  const std::string rows = "SELECT * FROM trip WHERE fleet > 3 ORDER BY id";
  CHECK(rig.lite.sql("SELECT * FROM trip ORDER BY id") == rig.source.sql(rows));
  CHECK_THAT(
      rig.feed(),
      Catch::Contains(
          R"("before":{"id":41,"fleet":4,"van":1,"miles":5,"fare":9},"after":{"id":41,"fleet":null,"van":null,"miles":5,"fare":9})"));
  CHECK_THAT(rig.origin_log(), !Catch::Contains("loads again"));
}

TEST_CASE("a cascade that only the source can work out has its tables loaded again", "[cascade][sample]") {
  MigratedTree rig;
  const MysqlDatabase other = MysqlServer::shared().create_database();
  other.sql("CREATE TABLE land (id INT PRIMARY KEY); INSERT INTO land VALUES (1), (2)");
  rig.source.sql(fmt::format(
      R"(CREATE TABLE town (name VARCHAR(9) PRIMARY KEY, land INT, FOREIGN KEY (land) REFERENCES {}.land (id) ON DELETE CASCADE);
      CREATE TABLE road (id INT PRIMARY KEY, town VARCHAR(9), FOREIGN KEY (town) REFERENCES town (name) ON DELETE CASCADE ON UPDATE CASCADE);
      INSERT INTO town VALUES ('Oslo', 1), ('Bern', 1), ('Riga', 2), ('Lodz', 1);
      INSERT INTO road VALUES (1, 'OSLO'), (2, 'bern'), (3, 'Riga'))",
      other.name()));
  rig.add_sqlite();
  rig.start();
  rig.await_keys(2);
  rig.source.sql("DELETE FROM town WHERE name = 'Oslo'; UPDATE town SET name = 'BERN' WHERE name = 'Bern'");
  rig.require_equal();
  CHECK_THAT(rig.origin_log(), !Catch::Contains("loads again"));

  rig.source.sql("INSERT INTO road VALUES (4, 'Lódz'); DELETE FROM town WHERE name = 'Lodz'");
  rig.require_equal();
  CHECK_THAT(rig.origin_log(), Catch::Contains("only the source can compare"));

  other.sql("DELETE FROM land WHERE id = 2");
  rig.require_equal();
  CHECK(rig.lite.sql("SELECT id FROM road") == "2");
}

TEST_CASE("the origin reads its keys anew while cascades go on", "[cascade]") {
  MigratedTree rig;
  rig.source.sql(kFleets);
  rig.add_sqlite();
  rig.start();
  rig.tree.stop("hq");
  std::filesystem::remove_all(rig.tree.data_of("hq") / "cascades");
  const size_t earlier_reads = count_in(rig.origin_log(), "for its foreign keys");
  {
    MysqlSession session(rig.source);
    int round = 100;
    Repeater writer(std::chrono::milliseconds(5), [&] {
      ++round;
      session.query(fmt::format(
          R"(INSERT INTO fleet VALUES ({0}); INSERT INTO van VALUES ({0}, 1, 'new'); INSERT INTO trip VALUES ({0}, {0}, 1, 0);
          INSERT INTO scratch VALUES ({0}, 1); UPDATE fleet SET id = -id WHERE id = {0} - 3; DELETE FROM fleet WHERE id = 6 - {0})",
          round));
    });
    rig.tree.start();
    rig.await_keys(earlier_reads + 3);
    rig.tree.wait();
    writer.finish();
  }
  rig.require_equal();
  CHECK_THAT(rig.origin_log(), Catch::Contains("has yet to read its keys"));
  const size_t reloads = count_in(rig.origin_log(), "loads again");
  rig.source.sql("DELETE FROM fleet WHERE id < 3; UPDATE fleet SET id = id + 1000000");
  rig.require_equal();
  CHECK(count_in(rig.origin_log(), "loads again") == reloads);
}

TEST_CASE("a cascade through a table that the origin does not follow leaves no orphans", "[cascade][sample]") {
  MigratedTree rig;
  rig.source.sql(kFleets);
  rig.add_sqlite();
  rig.start();
  rig.await_keys(3);

  // An online migration has swapped its tables, and has yet to point the children's keys back.
  rig.source.sql(
      "CREATE TABLE _van_new LIKE van; INSERT INTO _van_new SELECT * FROM van; RENAME TABLE van TO _van_old, _van_new "
      "TO van");
  const auto require_equal_children = [&] {
    rig.tree.wait();
    for (const char* rows : {"SELECT id, coalesce(fleet, 0) FROM trip ORDER BY id", "SELECT count(*) FROM scratch"}) {
      REQUIRE(rig.lite.sql(rows) == rig.source.sql(rows));
    }
  };
  require_equal_children();
  rig.source.sql("DELETE FROM fleet WHERE id = 1");
  require_equal_children();

  // The table in the middle comes back from another database, and its definition is read only after the next delete.
  const MysqlDatabase other = MysqlServer::shared().create_database();
  rig.source.sql(fmt::format("RENAME TABLE _van_old TO {}.van", other.name()));
  eventually(
      [&] {
        return contains(rig.tree.call({"status", "--json"}).said(), "in another database");
      },
      "status to warn");
  rig.tree.stop("hq");
  rig.source.sql(fmt::format("RENAME TABLE {}.van TO lorry; DELETE FROM fleet WHERE id = 2", other.name()));
  rig.tree.start();
  require_equal_children();
}

}  // namespace fanlog::test
