#include <csignal>

#include "tests/e2e/rig/status_json.h"
#include "tests/harness/poll.h"
#include "tests/mysql_e2e/capture/capturing_tree.h"

namespace fanlog::test {
namespace {

// A server keeps a file while a dump or its own recovery may need it.
void purge_log(const CapturingTree& rig) {
  rig.source.sql("FLUSH BINARY LOGS");
  const auto is_purged = [&] {
    rig.source.sql(fmt::format("PURGE BINARY LOGS TO '{}'", rig.log_end().first));
    return MysqlSession(rig.source).query("SHOW BINARY LOGS").size() == 1;
  };
  eventually(is_purged, "the binary log to be purged");
}

void await_lag(const Tree& tree, bool (*holds)(double)) {
  await_status(tree, "lite", [holds](const nlohmann::json& node) {
    return node["lag_seconds"].is_number() && holds(node["lag_seconds"].get<double>());
  });
}

std::string url_of_both(const MysqlServer& first, const MysqlServer& second, const MysqlDatabase& database) {
  return fmt::format("mysql://root@127.0.0.1:{},127.0.0.1:{}/{}", first.port(), second.port(), database.name());
}

// The replica's files have other numbers than the primary's.
struct Replicated {
  Replicated() {
    replica.admin().sql("FLUSH BINARY LOGS; FLUSH BINARY LOGS; SET GLOBAL read_only = ON");
    replica.replicate_from(primary);
    rig.source.sql("CREATE TABLE twin (n INT)");
  }

  void promote_replica() const { replica.admin().sql("STOP REPLICA; RESET REPLICA ALL; SET GLOBAL read_only = OFF"); }

  MysqlServer primary;
  MysqlServer replica;
  CapturingTree rig{primary};
  MysqlDatabase on_replica{replica.port(), rig.source.name()};
};

}  // namespace

TEST_CASE("a purged log halts the origin, unless it held nothing for the stream", "[capture][sample]") {
  MysqlServer server;
  CapturingTree rig(server);
  rig.start();
  server.create_database().sql("CREATE TABLE other (n INT); INSERT INTO other VALUES (1)");
  rig.tree.wait();
  rig.tree.kill("hq");
  purge_log(rig);
  rig.source.sql("INSERT INTO entry VALUES (2, 'kept')");
  rig.tree.run({"check"});
  rig.tree.launch("hq");
  rig.require_streamed_copy();

  rig.tree.stop("hq");
  rig.source.sql("INSERT INTO entry VALUES (3, 'purged')");
  purge_log(rig);
  rig.source.sql("INSERT INTO entry VALUES (4, 'beyond the gap')");
  const Outcome foreseen = rig.tree.call({"check"});
  CHECK(foreseen.status == 1);
  CHECK_THAT(foreseen.out, Catch::Contains("purged") && Catch::Contains("fanlog teardown hq"));
  rig.tree.launch("hq");
  CHECK(contains(rig.tree.await_error("hq", "purged"), "fanlog teardown hq"));
  CHECK(rig.tree.call({"wait", "--timeout", "1s"}).status == 1);
  CHECK(rig.ids() == "1,2");
  rig.go_on_past_gap();
  rig.require_equal_copy();
}

TEST_CASE("a dump of another MySQL that is restored past the log halts the origin", "[capture][sample]") {
  if (is_mariadb()) return;
  MysqlServer server;
  CapturingTree rig(server);
  rig.start();
  rig.source.sql(R"(SET sql_log_bin = 0; SET GLOBAL gtid_purged = '+3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5';
      UPDATE entry SET note = 'restored')");
  CHECK(contains(rig.tree.await_error("hq", "purged"), "fanlog teardown hq"));
  rig.go_on_past_gap();
  rig.require_equal_copy();
}

TEST_CASE("a restored source is noticed, though its log has grown to the same GTIDs again", "[capture][sample]") {
  MysqlServer server;
  CapturingTree rig(server);
  rig.start();
  server.stop();
  server.back_up();
  server.start();
  rig.source.sql("INSERT INTO entry VALUES (2, 'lost')");
  rig.require_streamed_copy();
  rig.tree.stop("hq");

  server.crash();
  server.restore();
  server.start();
  // MariaDB's events tell the time only in seconds.
  rig.source.sql(
      "SET timestamp = unix_timestamp() + 5; INSERT INTO entry VALUES (3, 'new.'); INSERT INTO entry VALUES (4, '')");
  CHECK_THAT(rig.tree.call({"check"}).out, Catch::Contains("restored backup"));
  rig.tree.launch("hq");
  rig.tree.await_error("hq", "restored backup");
  CHECK(rig.ids() == "1,2");
  rig.go_on_past_gap();
  rig.require_equal_copy();
}

TEST_CASE_METHOD(Replicated, "the origin follows a failover by GTID", "[capture][sample]") {
  rig.tree.add_origin("hq", url_of_both(replica, primary, rig.source));
  rig.start();
  rig.source.sql("INSERT INTO twin VALUES (1); XA START 'x'; INSERT INTO twin VALUES (2); XA END 'x'; XA PREPARE 'x'");
  rig.source.sql("INSERT INTO twin VALUES (3)");
  rig.tree.wait();
  rig.tree.send("hq", SIGSTOP);
  rig.source.sql("INSERT INTO twin VALUES (4)");
  replica.catch_up_with(primary);
  SECTION("after a crash") { primary.crash(); }
  SECTION("while the former primary is still up") { primary.admin().sql("SET GLOBAL read_only = ON"); }
  promote_replica();
  rig.tree.send("hq", SIGCONT);

  rig.source = on_replica;
  rig.source.sql("INSERT INTO twin VALUES (5); XA COMMIT 'x'");
  eventually([&] { return rig.count_in_log("hq", "following the source to") == 1; }, "the origin to move");
  rig.require_streamed_copy();
  CHECK(rig.lite.sql("SELECT count(*) FROM twin") == "5");
  rig.tree.run({"reload", "lite"});
  rig.require_equal_copy();
}

TEST_CASE_METHOD(Replicated, "the origin does not follow to a server that lacks its transactions",
                 "[capture][sample]") {
  rig.tree.add_origin("hq", url_of_both(primary, replica, rig.source));
  rig.start();
  replica.catch_up_with(primary);
  replica.admin().sql("STOP REPLICA");
  rig.source.sql("INSERT INTO entry VALUES (2, 'lost')");
  rig.tree.wait();
  primary.crash();
  promote_replica();
  rig.source = on_replica;
  rig.source.sql("INSERT INTO entry VALUES (3, 'new'); INSERT INTO entry VALUES (4, 'newer')");
  rig.tree.await_error("hq", "lacks transactions that the stream has");
  CHECK(rig.ids() == "1,2");
  rig.go_on_past_gap();
  rig.require_equal_copy();
}

TEST_CASE_METHOD(Replicated, "a read-only replica can be the source", "[capture][sample]") {
  const bool sees_replication = !is_mariadb() || GENERATE(true, false);
  rig.source.sql(fmt::format(R"(CREATE USER reader; GRANT SELECT, LOCK TABLES ON {}.* TO reader;
                                GRANT REPLICATION SLAVE, REPLICATION CLIENT{} ON *.* TO reader)",
                             rig.source.name(), is_mariadb() && sees_replication ? ", SLAVE MONITOR" : ""));
  replica.catch_up_with(primary);
  if (!is_mariadb()) replica.admin().sql("SET GLOBAL super_read_only = ON");
  rig.tree.add_origin("hq", on_replica.url("reader"));
  rig.start();
  rig.source.sql(
      "ALTER TABLE entry ADD n INT DEFAULT 3; UPDATE entry SET note = 'changed'; INSERT INTO twin VALUES (1)");
  replica.catch_up_with(primary);
  rig.require_streamed_copy();
  replica.admin().sql("STOP REPLICA");
  rig.tree.await_error("hq", "replica that is not replicating");
  CHECK(rig.tree.call({"status"}).status == 1);
  await_lag(rig.tree, [](double lag) { return lag > 2; });
  replica.admin().sql("START REPLICA");
  await_lag(rig.tree, [](double lag) { return lag < 2; });
  eventually([&] { return rig.tree.call({"status"}).status == 0; }, "the tree to be healthy");
}

TEST_CASE_METHOD(Replicated, "lags count from the primary, until the replica takes writes", "[capture][slow][sample]") {
  replica.catch_up_with(primary);
  replica.admin().sql(is_mariadb() ? "STOP REPLICA; CHANGE MASTER TO master_delay = 600; START REPLICA"
                                   : "STOP REPLICA; CHANGE REPLICATION SOURCE TO source_delay = 600; START REPLICA");
  rig.tree.add_origin("hq", on_replica.url());
  rig.start();
  rig.source.sql("INSERT INTO twin VALUES (1)");
  await_lag(rig.tree, [](double lag) { return lag > 3; });

  replica.admin().sql("STOP REPLICA; SET GLOBAL read_only = OFF");
  rig.tree.await_error("hq", "replica that is not replicating");
  on_replica.sql("INSERT INTO twin VALUES (2)");
  await_words(rig.tree, "hq", "the source takes writes");
  await_lag(rig.tree, [](double lag) { return lag < 2; });
  CHECK(rig.tree.call({"status"}).status == 0);
}

TEST_CASE_METHOD(CapturingTree, "an origin that has lost its folder goes on from its child's GTIDs",
                 "[capture][sample]") {
  source.sql("CREATE TABLE twin (n INT)");
  start();
  source.sql("INSERT INTO twin VALUES (1)");
  tree.wait();
  tree.kill("hq");
  std::filesystem::remove_all(tree.data_of("hq"));
  source.sql("INSERT INTO twin VALUES (2); ALTER TABLE twin RENAME COLUMN n TO m; INSERT INTO twin VALUES (3)");
  tree.launch("hq");
  require_streamed_copy();
  CHECK(count_in_log("hq", "recovered the stream from lite") == 1);
}

TEST_CASE_METHOD(CapturingTree, "an origin that has lost its folder waits for its first child", "[capture][slow]") {
  start();
  tree.kill("hq");
  tree.stop("lite");
  std::filesystem::remove_all(tree.data_of("hq"));
  source.sql("INSERT INTO entry VALUES (2, 'meanwhile')");
  tree.launch("hq");
  // The child comes later than an origin would wait for it if it had others.
  await_status(tree, "hq", [](const nlohmann::json& node) {
    return std::ranges::any_of(node["troubles"], [](const nlohmann::json& trouble) { return trouble["seconds"] > 4; });
  });
  tree.launch("lite");
  require_streamed_copy();
}

TEST_CASE("the lag is small on an idle source, and grows while the source is frozen", "[capture][slow][sample]") {
  MysqlServer server;
  CapturingTree rig(server);
  rig.start();
  server.send(SIGSTOP);
  await_lag(rig.tree, [](double lag) { return lag > 5; });
  rig.tree.await_error("hq", "cannot read the source");
  server.send(SIGCONT);
  await_lag(rig.tree, [](double lag) { return lag < 2; });
  rig.require_streamed_copy();
}

}  // namespace fanlog::test
