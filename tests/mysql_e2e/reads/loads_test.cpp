#include <future>
#include <list>
#include <random>

#include "tests/e2e/rig/status_json.h"
#include "tests/e2e/rig/workload.h"
#include "tests/harness/poll.h"
#include "tests/mysql_e2e/reads/reading_tree.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

// Each writer has rows of its own, so that none waits for another. Their transactions overlap all the time.
std::function<void()> overlapping_writer(const MysqlDatabase& source, int number) {
  return [session = std::make_shared<MysqlSession>(source), random = std::mt19937(number), number]() mutable {
    const auto id = static_cast<int>(random() % 300) * 3 + number;
    session->query(fmt::format(R"(
      SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
      BEGIN;
      UPDATE keyed SET v = v + 1, id = -id WHERE id IN ({0}, -{0});
      INSERT INTO keyless VALUES ({0}, 0), ({0}, 0);
      DO sleep(0.02);
      DELETE FROM keyless WHERE id = {0} LIMIT 1;
      COMMIT;
      UPDATE flat SET v = v + 1 WHERE id = {0};
      INSERT INTO flat_keyless VALUES ({0});
      XA START '{0}'; INSERT INTO keyless VALUES ({0}, 1); XA END '{0}'; XA PREPARE '{0}'; XA COMMIT '{0}')",
                               id));
  };
}

TEST_CASE_METHOD(ReadingTree, "loads and audits are exact while the source is written", "[load][audit][sample]") {
  source.sql(fmt::format(R"(
    CREATE TABLE keyed (id int PRIMARY KEY, v int) SELECT n AS id, 0 AS v FROM {0};
    CREATE TABLE keyless (id int, v int, KEY (id)) SELECT n AS id, 0 AS v FROM {0};
    CREATE TABLE flat (id int PRIMARY KEY, v int) ENGINE = MyISAM; INSERT INTO flat SELECT n, 0 FROM {0};
    CREATE TABLE flat_keyless (id int) ENGINE = MyISAM)",
                         numbers(1000)));
  QueryLog log(source);
  std::list<Repeater> writers;
  for (int number = 1; number <= 3; ++number) writers.emplace_back(0ms, overlapping_writer(source, number));
  tree.start();
  tree.wait();
  tree.run({"compare"});
  tree.run({"reload", "lite", "--table", "keyed"});
  tree.wait();
  tree.run({"compare"});
  for (Repeater& writer : writers) writer.finish();
  require_equal_copy();
  CHECK(log.count("lock tables%write") == 0);
}

TEST_CASE_METHOD(ReadingTree, "ranges of any kind of key leave no row out", "[load][sample]") {
  std::vector<std::pair<std::string, std::string>> keys = {
      {"bigint unsigned", "18446744073709551615 - n"},
      {"int(8) zerofill", "n"},
      {"decimal(40, 20)", "n * 0.00000000000000000001 - 7"},
      {"varchar(20) CHARSET latin1 COLLATE latin1_german2_ci", "concat(elt(1 + n % 4, 'ä', 'AE', 'z', 'ß'), n)"},
      {"varchar(20) CHARSET utf16", "concat(elt(1 + n % 3, '😀', 'a', '''\\\\'), n)"},
      {"char(20)", "concat(n DIV 2, if(n % 2, '', '\\t'))"},
      {"binary(4)", "unhex(hex(n * 4096))"},
      {"datetime(6)", "concat(2000 + n DIV 100, elt(1 + n % 3, '-00-00', '-02-31', '-12-01'), ' 10:00:00.', 100 + n)"},
      {"timestamp(3) NOT NULL DEFAULT 0", "from_unixtime(1600000000 + n * 3600.001)"},
      {"time", "sec_to_time((n - 100) * 9000)"},
      {"float", "n / 7"},
      {"bit(12)", "n"}};
  if (is_mariadb()) {
    keys.insert(keys.begin(),
                {{"inet6", "concat('2001:db8::', hex(n * 999))"}, {"uuid", "insert(md5(n), 13, 5, '10008')"}});
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    source.sql(fmt::format(R"(
      SET sql_mode = 'ALLOW_INVALID_DATES,STRICT_ALL_TABLES';
      CREATE TABLE t{0} (pad text, part int, k {1}, PRIMARY KEY (k, part));
      INSERT INTO t{0} SELECT repeat('x', 200), part, {2} FROM {3}, (SELECT 1 AS part UNION SELECT 2) parts)",
                           i, keys[i].first, keys[i].second, numbers(60)));
  }
  QueryLog log(source);
  tree.start();
  require_equal_copy();
  for (size_t table = 0; table + 2 < keys.size(); ++table)
    CHECK(log.count(fmt::format("%`t{}` force index%where%", table)) > 2);
}

TEST_CASE_METHOD(ReadingTree, "several connections share a large table's ranges, while its keys change",
                 "[load][sample]") {
  // The keys of `uneven` lie far apart and then close together, which misleads the estimates of its parts.
  source.sql(fmt::format(R"(
    CREATE TABLE keyed (id int PRIMARY KEY, v int, pad text) SELECT n AS id, 0 AS v, repeat('x', 60) AS pad FROM {0};
    CREATE TABLE uneven (id bigint PRIMARY KEY, pad text)
    SELECT n DIV 150 * 1000000 + n % 150 * if(n DIV 150 % 2, 1, 1000) AS id, repeat('x', 60) AS pad FROM {0};
    CREATE TABLE named (shop int, name varchar(32), pad text, PRIMARY KEY (shop, name))
    SELECT n % 3 AS shop, md5(n) AS name, repeat('x', 60) AS pad FROM {0};
    ANALYZE TABLE keyed, uneven, named)",
                         numbers(700)));
  tree.start();
  tree.wait();
  Repeater writer(5ms, [session = std::make_shared<MysqlSession>(source), random = std::mt19937(1)]() mutable {
    session->query(fmt::format("UPDATE keyed SET v = v + 1, id = -id WHERE id IN ({0}, -{0})", random() % 700));
  });
  QueryLog log(source);
  for (const std::string table : {"keyed", "uneven", "named"}) {
    tree.run({"reload", "lite", "--table", table});
    tree.wait();
    CAPTURE(table);
    CHECK(log.count(fmt::format("%`{}` force index% and not %", table)) > 1);
    CHECK((log.count(fmt::format("%`{}` force index% offset %", table)) > 0) == (table == "named"));
  }
  writer.finish();
  require_equal_copy();
}

TEST_CASE_METHOD(ReadingTree, "a load goes on after its last row when the origin is killed", "[load]") {
  source.sql("CREATE TABLE t (id int PRIMARY KEY, pad text) SELECT n AS id, repeat('x', 500) AS pad FROM " +
             numbers(2000));
  QueryLog log(source);
  tree.start();
  eventually([&] { return log.count("%force index%") >= 40; }, "the load to be under way");
  // The lock keeps the load from ending before the kill.
  MysqlSession holder(source);
  holder.sql("LOCK TABLES t WRITE");
  await_words(tree, "hq", "a lock on " + source.name() + ".t");
  tree.kill("hq");
  holder.sql("UPDATE t SET pad = 'new' WHERE id IN (1, 2000); UNLOCK TABLES");
  tree.launch("hq");
  require_equal_copy();
  CHECK(log.count("%force index (`PRIMARY`) order by%") == 1);
}

TEST_CASE_METHOD(ReadingTree, "a load does not take one table for another that has just got its name", "[load]") {
  source.sql(R"(
    CREATE TABLE a (id int PRIMARY KEY, v text); INSERT INTO a VALUES (1, 'first');
    CREATE TABLE b LIKE a; INSERT INTO b VALUES (2, 'second'))");
  tree.start();
  tree.wait();
  MysqlSession reader(source);
  const auto await_waiting = [&](const std::string& statement) {
    const std::string query =
        "SELECT count(*) FROM information_schema.processlist WHERE info LIKE '" + statement + "%'";
    eventually([&] { return source.sql(query) != "0"; }, statement + " to wait");
  };
  reader.sql("BEGIN; SELECT * FROM a");
  auto swap = std::async(std::launch::async, [&] { source.sql("RENAME TABLE a TO c, b TO a, c TO b"); });
  await_waiting("RENAME");
  tree.run({"reload", "lite", "--table", "a"});
  await_waiting("select 1 from `");
  reader.sql("COMMIT");
  swap.get();
  require_equal_copy();
}

TEST_CASE_METHOD(ReadingTree, "an audit finds changes that the binary log lacks, and repairs them", "[audit][sample]") {
  source.sql(fmt::format(R"(
    CREATE TABLE keyed (id int PRIMARY KEY, v float) SELECT n AS id, n / 3 AS v FROM {0};
    CREATE TABLE keyless (v int) SELECT n % 7 AS v FROM {0})",
                         numbers(200)));
  tree.start();
  tree.wait();
  source.sql(R"(SET sql_log_bin = 0;
    UPDATE keyed SET v = 0 WHERE id = 5; DELETE FROM keyed WHERE id = 6; INSERT INTO keyless VALUES (3))");
  CHECK(tree.call({"compare", "--table", "keyed"}).status == 1);
  CHECK(tree.call({"compare", "--table", "keyless"}).status == 1);
  tree.call({"compare", "--repair"});
  require_equal_copy();
  tree.run({"compare"});
}

}  // namespace
}  // namespace fanlog::test
