// What happens in the middle of an audit. A lock on the source holds the origin's read until the test has acted.
#include <catch2/catch.hpp>
#include <future>

#include "tests/e2e/rig/lock_waiter.h"
#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

// A command whose audit has put its point for `table` into the stream, and waits to read it.
class HeldAudit {
 public:
  HeldAudit(const SmallTree& rig, const std::string& table, const Tree::Words& words) : gate_(rig.source) {
    gate_.query("BEGIN; LOCK " + table);
    command_.emplace(rig.tree.command(words));
    reader_ = await_lock_waiter(rig.source, table);
  }

  const std::string& reader() const { return reader_; }
  // The read sees `statements`.
  void release(const std::string& statements = "") { gate_.query(statements + "; COMMIT"); }
  Outcome outcome() const { return command_->wait(std::chrono::minutes(1)); }

 private:
  Session gate_;
  std::optional<Process> command_;
  std::string reader_;
};

TEST_CASE_METHOD(SmallTree, "a bad row is found though its key moves between digests and rows", "[audit]") {
  start_with(R"(CREATE TABLE doc (id int PRIMARY KEY, body text); ALTER TABLE doc ALTER body SET STORAGE EXTERNAL;
                INSERT INTO doc SELECT g, CASE g WHEN 5 THEN repeat('b', 5000) END FROM generate_series(1, 9000) g;
                ANALYZE doc)");
  pg.sql("UPDATE doc SET body = 'wrong' WHERE id = 5");
  HeldAudit audit(*this, "doc", {"compare", "pg"});
  Session mover(source);
  auto next_in_line = std::async(std::launch::async, [&] { mover.query("BEGIN; LOCK doc"); });
  await_lock_waiter(source, "doc", audit.reader());
  audit.release();
  next_in_line.get();
  await_lock_waiter(source, "doc");
  mover.query("UPDATE doc SET id = -5 WHERE id = 5; COMMIT");
  CHECK_THAT(audit.outcome().out, Contains("(id)=(-5) differs") && Contains("pg: DIFFERS"));
}

TEST_CASE_METHOD(SmallTree, "generated columns raise no false alarm for rows that change during an audit", "[audit]") {
  const std::string key = GENERATE("", "PRIMARY KEY");
  CAPTURE(key);
  start_with("CREATE TABLE person (id int " + key + R"(, name varchar(20) COLLATE "und-x-icu", height float8,
      login char(25) GENERATED ALWAYS AS (lower(name)) STORED, third numeric(8, 2) GENERATED ALWAYS AS (height / 3) STORED);
    INSERT INTO person SELECT g, 'ÉVA ' || g, g FROM generate_series(1, 300) g)");
  HeldAudit audit(*this, "person", {"compare", "pg"});
  audit.release(R"(UPDATE person SET name = 'ÖDÖN', height = 1.7 WHERE id < 5; DELETE FROM person WHERE id = 9;
                   INSERT INTO person VALUES (0))");
  CHECK_THAT(audit.outcome().out, Contains("pg: equal"));
}

TEST_CASE_METHOD(SmallTree, "an audit's answer gets through behind more changes than the sink's queue holds",
                 "[audit]") {
  tree.node("pg").settings = "max_queue = '256KiB'";
  start_with("CREATE TABLE doc (id int); CREATE TABLE busy (pad text)");
  HeldAudit audit(*this, "doc", {"compare", "pg"});
  Session writer(source);
  for (int i = 0; i < 40; ++i) {
    writer.query("INSERT INTO busy SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 1000)");
  }
  tree.wait({"pg"});
  audit.release();
  CHECK_THAT(audit.outcome().out, Contains("pg: equal"));
}

TEST_CASE_METHOD(SmallTree, "a repair brings no deleted row back, and leaves one row of a doubled key", "[audit]") {
  start_with(R"(CREATE TABLE tally AS SELECT g % 5 AS k FROM generate_series(1, 20) g;
                CREATE TABLE doc (id int PRIMARY KEY, n int); INSERT INTO doc VALUES (1, 1), (2, 2))");
  pg.sql("DELETE FROM tally WHERE k = 3; ALTER TABLE doc DROP CONSTRAINT doc_pkey; INSERT INTO doc VALUES (1, 9)");
  HeldAudit audit(*this, "tally", {"compare", "pg", "--repair"});
  audit.release("DELETE FROM tally WHERE k = 3");
  CHECK_THAT(audit.outcome().out, Contains("pg: repaired") && !Contains("tally") && !Contains("loaded again"));
  CHECK(on_targets("SELECT count(*) FROM tally") == "16");
  CHECK(on_targets("SELECT * FROM doc ORDER BY id") == "1|1\n2|2");
}

TEST_CASE_METHOD(SmallTree, "a table that one sink gives up during an audit is still compared for another", "[audit]") {
  start_with("CREATE TABLE gate (n int); CREATE TABLE doc AS SELECT 1 AS n");
  HeldAudit audit(*this, "gate", {"compare"});
  tree.node("lite").settings = R"(exclude = ["public.doc"])";
  tree.activate();
  tree.wait();
  audit.release();
  CHECK_THAT(audit.outcome().out, Contains("pg: equal, 2 tables (1 rows") && Contains("lite: equal"));
}

TEST_CASE_METHOD(SmallTree, "adopt loads the tables whose old rows break a unique index", "[audit]") {
  const std::string copied = R"(
    CREATE TABLE gate AS SELECT 1 AS n;
    CREATE TABLE member (id int PRIMARY KEY, mail text UNIQUE); INSERT INTO member VALUES (1, 'a');
    CREATE TABLE badge (id int PRIMARY KEY, code text); INSERT INTO badge VALUES (1, 'x'), (2, 'x');)";
  pg.sql(copied);
  source.sql(copied + "UPDATE member SET mail = 'b'");
  source.sql("DELETE FROM badge WHERE id = 2; ALTER TABLE badge ADD UNIQUE (code)");
  const std::string untouched = row_versions(pg, "gate");
  tree.start();
  tree.wait({"lite"});
  tree.await_error("pg", "adopt");
  HeldAudit audit(*this, "gate", {"adopt", "pg"});
  audit.release("INSERT INTO member VALUES (2, 'a')");
  const Outcome adopted = audit.outcome();
  CHECK(adopted.status == 0);
  CHECK_THAT(adopted.out, Contains("public.member: its old rows are in the way") && Contains("loaded again"));
  require_copies_equal();
  CHECK(row_versions(pg, "gate") == untouched);
  CHECK(tree.call({"status"}).status == 0);
}

}  // namespace
}  // namespace fanlog::test
