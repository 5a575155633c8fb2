#include "origin/mysql/snapshot/placed_snapshot.h"

#include <algorithm>
#include <catch2/catch.hpp>
#include <future>

#include "support/text/ascii.h"
#include "tests/harness/mysql/mysql_server.h"
#include "tests/harness/mysql/mysql_session.h"

namespace fanlog::test {
namespace {

using namespace mysql_source;

BinlogPlace place_at(uint64_t offset) { return {1, offset}; }

TEST_CASE("an XA commit is in doubt only if it may have been under way as a snapshot began", "[load]") {
  using enum XaHistory::Step;
  XaHistory history;
  history.note(Prepare, "a", place_at(10));
  history.note(Commit, "a", place_at(20));
  history.note(Prepare, "a", place_at(30));
  history.note(Commit, "a", place_at(40));
  const auto doubt = [&](uint64_t from, std::set<std::string> prepared, uint64_t seen) {
    return history.first_doubtful_commit({place_at(from), std::move(prepared)}, place_at(seen))
        .value_or(place_at(0))
        .offset;
  };
  CHECK(doubt(20, {"a"}, 20) == 0);
  CHECK(doubt(20, {}, 30) == 20);
  CHECK(doubt(30, {"a"}, 30) == 20);
  CHECK(doubt(30, {"b"}, 30) == 0);
  CHECK(doubt(40, {"a"}, 40) == 0);
  CHECK(doubt(30, {"a"}, 50) == 20);
}

TEST_CASE("a snapshot that is taken for exact sees the commits before its place", "[load][slow][sample]") {
  MysqlServer server({"--innodb-flush-log-at-trx-commit=1"});
  const MysqlDatabase database = server.create_database();
  database.sql("CREATE TABLE counter (n INT); INSERT INTO counter VALUES (0)");
  auto writer = std::async(std::launch::async, [&] {
    MysqlSession session(database);
    for (int i = 0; i < 1500; ++i) {
      session.query(fmt::format("XA START {0}; UPDATE counter SET n = n + 1; XA END {0}; XA PREPARE {0}; XA COMMIT {0}",
                                fmt::format("'Name', '{}', 7", i % 3)));
    }
  });
  mysql::Connection reader(database.url());
  const PlaceOf place_of = [](std::string_view /*file*/, uint64_t offset) { return place_at(offset); };
  std::vector<std::pair<MariadbSnapshot, int64_t>> reads;
  for (bool is_last = false; !is_last;) {
    is_last = writer.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    MariadbSnapshot snapshot;
    if (is_mariadb()) {
      snapshot = begin_mariadb_snapshot(reader, place_of);
    } else if (const std::optional<BinlogPlace> seen = begin_snapshot_between_commits(reader, place_of)) {
      snapshot = {*seen, {*seen}};
    } else {
      continue;
    }
    reads.emplace_back(snapshot, reader.execute_each("select n from counter; commit").front().integer());
  }
  writer.get();

  XaHistory history;
  std::vector<BinlogPlace> commits;
  BinlogPlace group;
  const std::string file = MysqlSession(database).query("SHOW BINARY LOGS").back()[0].value();
  for (const MysqlSession::Record& event : MysqlSession(database).query("SHOW BINLOG EVENTS IN '" + file + "'")) {
    if (event[2] == "Gtid") group = place_at(std::stoull(event[1].value()));
    const std::string text = ascii::lower(event[5].value_or(""));
    std::string_view xid = text;
    if (ascii::skip(xid, "xa prepare ")) history.note(XaHistory::Step::Prepare, std::string(xid), group);
    if (!ascii::skip(xid, "xa commit ")) continue;
    history.note(XaHistory::Step::Commit, std::string(xid), group);
    commits.push_back(group);
  }
  REQUIRE(commits.size() == 1500);
  int exact = 0;
  int wrong = 0;
  for (const auto& [snapshot, count] : reads) {
    const std::optional<BinlogPlace> doubtful = history.first_doubtful_commit(snapshot.xa, snapshot.seen);
    const int64_t logged = std::ranges::lower_bound(commits, doubtful.value_or(snapshot.seen)) - commits.begin();
    exact += doubtful ? 0 : 1;
    wrong += count < logged || (!doubtful && count > logged) ? 1 : 0;
  }
  CHECK(exact > 0);
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace fanlog::test
