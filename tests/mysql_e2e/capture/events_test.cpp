#include <regex>

#include "tests/e2e/rig/status_json.h"
#include "tests/harness/poll.h"
#include "tests/mysql_e2e/capture/capturing_tree.h"

namespace fanlog::test {
namespace {

void skip_as_told(const Tree& tree, const std::string& error) {
  std::smatch command;
  REQUIRE(std::regex_search(error, command, std::regex("`fanlog skip hq (\\S+)`")));
  tree.run({"skip", "hq", command[1]});
}

// The transaction outlives its session. The server may take a moment to let another session decide it.
void prepare(const MysqlDatabase& source, const std::string& name, const std::string& statement) {
  source.sql(fmt::format("XA START '{0}'; {1}; XA END '{0}'; XA PREPARE '{0}'", name, statement));
}

void decide(const MysqlDatabase& source, const std::string& statement) {
  const auto is_decided = [&] {
    try {
      return source.sql(statement).empty();
    } catch (const std::exception& refusal) {
      if (!contains(refusal.what(), "XAER_NOTA")) throw;
      return false;
    }
  };
  eventually(is_decided, statement);
}

}  // namespace

TEST_CASE_METHOD(CapturingTree, "rows that were undone or compressed need no load", "[capture][sample]") {
  source.sql("CREATE TABLE tally (id INT PRIMARY KEY) ENGINE = MyISAM; CREATE TABLE twin (n INT)");
  start();
  // What cannot be undone makes both servers log the undone rows too.
  const std::string lasting = is_mariadb() ? "CREATE OR REPLACE TEMPORARY TABLE pad (n INT)" : "DO 0";
  source.sql(fmt::format(R"(
    BEGIN; INSERT INTO entry VALUES (2, 'kept'); SAVEPOINT `o``ut`; INSERT INTO twin VALUES (1);
      SAVEPOINT inner1; INSERT INTO twin VALUES (2); {0}; ROLLBACK TO INNER1;
      INSERT INTO twin VALUES (3); SET sql_quote_show_create = 0; ROLLBACK TO `o``ut`;
      INSERT INTO twin VALUES (4); SAVEPOINT inner1; DELETE FROM entry; ROLLBACK TO inner1;
      INSERT INTO twin VALUES (4); COMMIT;
    INSERT INTO tally VALUES (1), (2);
    BEGIN; INSERT INTO entry SELECT 100 + a.n + 10 * b.id, REPEAT('x', 60000) FROM (SELECT DISTINCT n FROM twin) a, tally b;
      {0}; ROLLBACK;
    {1}; INSERT INTO entry VALUES (3, REPEAT('squeeze', 999)); {2};
    SET binlog_row_image = MINIMAL; UPDATE entry SET id = 4 WHERE id = 3; DELETE FROM entry WHERE id = 1)",
                         lasting,
                         is_mariadb() ? "SET GLOBAL log_bin_compress = 1" : "SET binlog_transaction_compression = 1",
                         is_mariadb() ? "SET GLOBAL log_bin_compress = 0" : "DO 0"));
  if (is_mariadb()) {
    source.sql("SET binlog_alter_two_phase = 1; ALTER TABLE entry ADD extra INT");
    CHECK_THROWS(source.sql("SET binlog_alter_two_phase = 1; ALTER TABLE twin ADD other INT, ADD UNIQUE (n)"));
  }
  require_streamed_copy();
  CHECK(ids() == "2,4");
  CHECK(lite.sql("SELECT group_concat(n) FROM twin") == "4,4");

  // The log does not have the default that this row gets. MariaDB would log the whole row of a table without a key.
  source.sql(
      "ALTER TABLE entry ADD m INT DEFAULT 5; SET binlog_row_image = MINIMAL; INSERT INTO entry (id) VALUES (6)");
  require_equal_copy();
  CHECK(count_in_log("hq", "binlog_row_image was not FULL") == 1);
}

TEST_CASE_METHOD(CapturingTree, "an XA transaction arrives at its commit, across restarts", "[capture][sample]") {
  source.sql("CREATE TABLE twin (n INT)");
  prepare(source, "early", "INSERT INTO entry VALUES (9, 'early')");
  tree.start();
  eventually([&] { return tree.status_of("hq").state == "streaming"; }, "the origin to read the log");
  decide(source, "XA COMMIT 'early'");
  start();

  prepare(source, "kept", "INSERT INTO entry VALUES (2, 'kept'); INSERT INTO twin VALUES (2)");
  source.sql("INSERT INTO twin VALUES (0)");
  prepare(source, "quick", "INSERT INTO twin VALUES (3)");
  decide(source, "XA COMMIT 'quick'");
  prepare(source, "undone", "DELETE FROM entry WHERE id = 1");
  source.sql("FLUSH BINARY LOGS; INSERT INTO twin VALUES (0)");
  tree.wait();
  CHECK(ids() == "1,9");

  source.sql("SET GLOBAL binlog_expire_logs_seconds = 2");
  CHECK(contains(await_words(tree, "hq", "prepared XA transaction"), "binlog_expire_logs_seconds"));
  source.sql("SET GLOBAL binlog_expire_logs_seconds = DEFAULT");

  tree.kill("hq");
  tree.launch("hq");
  decide(source, "XA COMMIT 'kept'");
  tree.wait();
  tree.kill("hq");
  decide(source, "XA ROLLBACK 'undone'");
  tree.launch("hq");
  require_streamed_copy();
  CHECK(lite.sql("SELECT count(*) FROM twin") == "4");
}

TEST_CASE_METHOD(CapturingTree, "a change in statement format halts the origin until it is skipped",
                 "[capture][sample]") {
  start();
  source.sql(R"(INSERT INTO entry VALUES (2, 'before');
                SET binlog_format = STATEMENT; UPDATE entry SET note = 'secret'; SET binlog_format = ROW;
                INSERT INTO entry VALUES (3, 'after'))");
  const std::string error = tree.await_error("hq", "statement format (UPDATE");
  CHECK_FALSE(contains(error, "secret"));
  CHECK(tree.status_of("hq").state == "halted");
  eventually([&] { return ids() == "1,2"; }, "the transaction before the halt");
  CHECK(tree.call({"wait", "--timeout", "1s"}).status == 1);
  skip_as_told(tree, error);
  require_equal_copy();
}

TEST_CASE("an event of an unknown type halts the origin by name", "[capture][sample]") {
  MysqlServer server({"--binlog-checksum=NONE"});
  CapturingTree rig(server);
  rig.start();
  rig.tree.stop("hq");
  const auto [file, start] = rig.log_end();
  rig.source.sql("INSERT INTO entry VALUES (2, 'hidden'); FLUSH BINARY LOGS");
  const auto events = MysqlSession(rig.source).query(fmt::format("SHOW BINLOG EVENTS IN '{}' FROM {}", file, start));
  const auto rows = std::ranges::find_if(events, [](const auto& event) { return event[2]->starts_with("Write_rows"); });
  REQUIRE(rows != events.end());
  // An event's type is its fifth byte.
  std::fstream(server.data() / file, std::ios::in | std::ios::out)
      .seekp(std::stoll((*rows)[1].value()) + 4)
      .put(99)
      .flush();

  rig.tree.launch("hq");
  const std::string error = rig.tree.await_error("hq", "unknown type 99");
  CHECK(contains(error, fmt::format("{}:{} (GTID ", file, start)));
  skip_as_told(rig.tree, error);
  rig.require_equal_copy();
}

TEST_CASE_METHOD(CapturingTree, "a huge transaction passes through the origin in little memory", "[capture][slow]") {
  source.sql(
      "CREATE TABLE digit (d INT PRIMARY KEY); INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), "
      "(9)");
  start();
  const auto insert = [](int first) {
    return fmt::format(
        "INSERT INTO entry SELECT {} + a.d + 10 * b.d + 100 * c.d, REPEAT(a.d, 60000) FROM digit a, digit b, digit c",
        first);
  };
  // Each is 120 MB: plain, held back behind a savepoint, and on MySQL compressed into one event.
  const std::string twice = "; UPDATE entry SET note = '' WHERE id > 1 AND note <> ''; COMMIT";
  source.sql("BEGIN; " + insert(1000) + twice);
  source.sql("BEGIN; INSERT INTO entry VALUES (2, ''); SAVEPOINT a; " + insert(2000) + twice);
  if (!is_mariadb()) source.sql("SET binlog_transaction_compression = 1; BEGIN; " + insert(3000) + twice);
  tree.wait({}, std::chrono::seconds(300));
  require_streamed_copy();
  CHECK(tree.peak_memory_of("hq") < uint64_t{100} << 20U);
}

}  // namespace fanlog::test
