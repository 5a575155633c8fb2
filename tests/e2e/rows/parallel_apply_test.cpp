#include <fmt/core.h>

#include <atomic>
#include <catch2/catch.hpp>
#include <future>
#include <regex>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

// Each transaction moves money to an account and writes that down under the next number.
constexpr const char* kLedger = R"(
  CREATE TABLE vault (id int PRIMARY KEY, balance bigint, entries int);
  CREATE TABLE account (id int PRIMARY KEY, balance bigint, name text UNIQUE);
  CREATE TABLE entry (id int PRIMARY KEY, amount int, note text);
  INSERT INTO vault VALUES (1, 0, 0);
  INSERT INTO account SELECT g, 0, 'name ' || g FROM generate_series(1, 40000) g;
  CREATE PROCEDURE book(count int) LANGUAGE plpgsql AS $$
  DECLARE number int; chosen int;
  BEGIN
    FOR i IN 1..count LOOP
      UPDATE vault SET balance = balance - i, entries = entries + 1 RETURNING entries INTO number;
      chosen := 1 + floor(random() * 40000);
      UPDATE account SET balance = balance + i WHERE abs(id) = chosen AND id IN (chosen, -chosen);
      IF i % 50 = 0 THEN UPDATE account SET id = -id WHERE id IN (chosen, -chosen); END IF;
      INSERT INTO entry VALUES (number, i, repeat(md5(i::text), 30));
      COMMIT;
    END LOOP;
  END $$)";

// Holds only if the entries are the first so many, and all three tables have exactly those.
constexpr const char* kBooksBalance = R"(
  SELECT entries, (-balance, -balance, entries, entries, 40000) = (a.total, e.total, e.count, e.last, a.count)
  FROM vault, (SELECT sum(balance) AS total, count(*) FROM account) a,
       (SELECT coalesce(sum(amount), 0) AS total, count(*), coalesce(max(id), 0) AS last FROM entry) e)";

class SlicedTree : public SmallTree {
 public:
  explicit SlicedTree(PostgresServer& targets = target_server()) : SmallTree(PostgresServer::shared(), targets) {
    tree.remove("lite");
    tree.node("pg").settings = "apply_connections = 4";
    tree.node("pg").environment = {"FANLOG_LOG_LEVEL=debug"};
    // With the servers' small setting, transactions of several frames would all travel early.
    source.sql(fmt::format("ALTER DATABASE {} SET logical_decoding_work_mem = '64MB'", source.name()));
    start_with(kLedger);
  }

  // Leaves the work in the sink's own queue, so that it comes as large batches.
  void queue_up(const std::string& work) {
    tree.run({"pause", "pg"});
    source.sql("SET synchronous_commit = off; SELECT setseed(0.5);" + work + "; RESET synchronous_commit;" +
               "UPDATE vault SET id = id");
    const std::string end = source.sql("SELECT pg_current_wal_flush_lsn()");
    eventually(
        [&] {
          return source.sql(fmt::format(
                     "SELECT confirmed_flush_lsn >= '{}' FROM pg_replication_slots WHERE database = current_database()",
                     end)) == "t";
        },
        "the origin to read the backlog");
    eventually([&] { return tree.status_of("hub").backlog_bytes == 0; }, "the relay to get the backlog");
  }

  void require_copy_equal() const {
    tree.wait();
    require_equal(source, pg);
  }

  int slices_committed() const {
    const std::string log = contents_of(tree.log_of("pg"));
    const std::regex line(R"(applied (\d+) of \d+ slices)");
    int slices = 0;
    for (std::sregex_iterator match(log.begin(), log.end(), line), end; match != end; ++match) {
      slices += std::stoi((*match)[1]);
    }
    return slices;
  }

  int64_t conflicts() const { return std::stoll(pg.sql("SELECT count(*) FROM fanlog.sink_conflict")); }
};

// Reads the books again and again, through crashes of the server.
class Bookkeeper {
 public:
  explicit Bookkeeper(const Database& target)
      : torn_(std::async(std::launch::async, [this, target] { return read(target); })) {}
  Bookkeeper(const Bookkeeper&) = delete;
  Bookkeeper& operator=(const Bookkeeper&) = delete;
  ~Bookkeeper() { stops_ = true; }

  int entries() const { return entries_; }
  // Returns how many reads found a state that the source never had.
  int finish() {
    stops_ = true;
    return torn_.get();
  }

 private:
  int read(const Database& target) {
    int torn = 0;
    while (!stops_) {
      try {
        Session session(target);
        while (!stops_) {
          const Session::Record books = session.query(kBooksBalance).at(0);
          torn += books.at(1) == "t" ? 0 : 1;
          entries_ = std::stoi(books.at(0).value());
        }
      } catch (const std::runtime_error&) {
        entries_ = 0;
      }
    }
    return torn;
  }

  std::atomic<bool> stops_ = false;
  std::atomic<int> entries_ = 0;
  std::future<int> torn_;
};

void check_through_faults(int transactions, int faults) {
  PostgresServer targets;
  SlicedTree rig(targets);
  rig.queue_up(fmt::format("CALL book({})", transactions));
  Bookkeeper reader(rig.pg);
  rig.tree.run({"resume", "pg"});
  for (int fault = 1; fault <= faults; ++fault) {
    eventually([&] { return reader.entries() >= transactions / (faults + 2) * fault; }, "more slices to commit");
    if (fault % 3 == 1) {
      rig.tree.kill("pg");
      rig.tree.launch("pg");
    } else if (fault % 3 == 2) {
      rig.pg.sql(
          "SELECT pg_terminate_backend(max(pid)) FROM pg_stat_activity "
          "WHERE application_name = 'fanlog_pg' AND datname = current_database()");
    } else {
      targets.crash();
      targets.start();
    }
  }
  rig.require_copy_equal();
  eventually([&] { return reader.entries() == transactions; }, "the reader to see the end");
  CHECK(reader.finish() == 0);
  CHECK(rig.conflicts() == 0);
  CHECK_FALSE(contains(contents_of(rig.tree.log_of("pg")), "out of sync"));
  CHECK(contains(contents_of(rig.tree.log_of("pg")), "slices over 4 connections"));
  CHECK(rig.pg.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'transactionid'") == "0");
}

TEST_CASE("readers see only the source's states while a backlog is applied over several connections", "[slices]") {
  check_through_faults(16'000, 3);
}

TEST_CASE("slices lose and double nothing through many kills and crashes", "[slices][slow]") {
  check_through_faults(100'000, 12);
}

TEST_CASE("what slices cannot apply is left to the main connection", "[slices][drift]") {
  SlicedTree rig;
  rig.queue_up("CALL book(6000)");
  rig.pg.sql("INSERT INTO entry VALUES (4000, 0, 'mine')");
  rig.tree.run({"resume", "pg"});
  rig.require_copy_equal();
  CHECK(rig.slices_committed() > 0);
  CHECK(rig.pg.sql("SELECT lost::json ->> 'note' FROM fanlog.sink_conflict") == "mine");
}

TEST_CASE("slices keep the order in which rows hand a unique value on", "[slices][slow]") {
  SlicedTree rig;
  std::string work;
  for (int step = 1; step <= 8; ++step) {
    work += fmt::format(
        "CALL book(1000); UPDATE account SET name = 'was {0}' WHERE name = 'crown';"
        "UPDATE account SET name = 'crown' WHERE abs(id) = {0};",
        step);
  }
  rig.queue_up(work);
  Bookkeeper reader(rig.pg);
  rig.tree.run({"resume", "pg"});
  rig.require_copy_equal();
  CHECK(reader.finish() == 0);
  CHECK(rig.conflicts() == 0);
  CHECK(contains(contents_of(rig.tree.log_of("pg")), "slices over"));
}

TEST_CASE("transactions of several frames are applied side by side, unless a trigger acts on them", "[slices][slow]") {
  SlicedTree rig;
  const bool has_trigger = GENERATE(false, true);
  if (has_trigger) {
    rig.pg.sql(R"(CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
                  CREATE TRIGGER pass BEFORE INSERT ON entry FOR EACH ROW EXECUTE FUNCTION pass();
                  ALTER TABLE entry ENABLE ALWAYS TRIGGER pass)");
  }
  std::string work;
  for (int step = 0; step < 6; ++step) {
    work += fmt::format("INSERT INTO entry SELECT g, 0, repeat(md5(g::text), 30) FROM generate_series({}, {}) g;",
                        step * 2500 + 1, (step + 1) * 2500);
  }
  rig.queue_up(work);
  rig.tree.run({"resume", "pg"});
  rig.tree.wait();
  CHECK(rig.pg.sql("SELECT count(*) FROM entry") == "15000");
  CHECK(rig.pg.sql("SELECT count(DISTINCT ((id - 1) / 2500, xmin::text)) FROM entry") == "6");
  CHECK((rig.slices_committed() > 0) == !has_trigger);
}

TEST_CASE("check names the limit that leaves no room for apply_connections, and the sink does without",
          "[slices][slow]") {
  SmallTree rig;
  const std::string role = "few_" + rig.pg.name();
  rig.pg.sql(
      fmt::format("CREATE ROLE {0} LOGIN CONNECTION LIMIT 2; ALTER DATABASE {1} OWNER TO {0}", role, rig.pg.name()));
  rig.tree.add_sink("pg", "hub", rig.pg.url(role)).settings = "apply_connections = 4";
  rig.start_with(kLedger);
  CHECK_THAT(rig.tree.call({"check"}).out,
             Catch::Contains("needs 5 connections") && Catch::Contains("CONNECTION LIMIT of its role"));
  rig.tree.run({"pause", "pg"});
  rig.source.sql("SET synchronous_commit = off; CALL book(6000); RESET synchronous_commit; UPDATE vault SET id = id");
  rig.tree.wait({"lite"});
  rig.tree.run({"resume", "pg"});
  rig.tree.wait();
  CHECK(rig.pg.sql(kBooksBalance) == "6000|t");
  CHECK(contains(contents_of(rig.tree.log_of("pg")), "over fewer connections"));
}

}  // namespace
}  // namespace fanlog::test
