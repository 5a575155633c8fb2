#include <catch2/catch.hpp>
#include <fstream>
#include <sstream>

#include "support/text/units.h"
#include "tests/e2e/rig/small_tree.h"
#include "tests/e2e/rig/workload.h"
#include "tests/harness/poll.h"

namespace fanlog::test {
namespace {

using Catch::Contains;
using namespace std::chrono_literals;

constexpr const char* kItems = R"(
  CREATE TABLE item (id int PRIMARY KEY, n int, f float4, b bytea, body text);
  ALTER TABLE item ALTER body SET STORAGE EXTERNAL;
  INSERT INTO item SELECT g, g, g / 7.0, int4send(g), CASE WHEN g < 20 THEN repeat('b', 5000) END
  FROM generate_series(1, 3000) g;
  CREATE TABLE tally (k int, memo text);
  INSERT INTO tally SELECT g % 50, 'm' FROM generate_series(1, 200) g;)";

// Keeps changing the rows of kItems, in every way.
Repeater writer_of_items(const Database& source) {
  return {1ms, [&source] {
            source.sql(R"(DO $$ DECLARE k int; BEGIN FOR i IN 1..100 LOOP
              k := 1 + floor(random() * 19);
              UPDATE item SET n = n + 1 WHERE id = k;
              UPDATE item SET id = -id WHERE abs(id) = 2000 + k;
              UPDATE tally SET memo = i::text WHERE ctid = (SELECT ctid FROM tally WHERE tally.k = 7 LIMIT 1);
              COMMIT; PERFORM pg_sleep(0.001); END LOOP; END $$)");
          }};
}

void tamper(const SmallTree& rig, const std::string& statements) {
  rig.pg.sql(statements);
  rig.lite.sql(statements);
}

// What the summary line of a sink says was moved.
uint64_t bytes_moved(const std::string& output) {
  const size_t end = output.rfind(" moved)");
  const size_t start = output.rfind(", ", end) + 2;
  return parse_size(output.substr(start, end - start)).value();
}

}  // namespace

TEST_CASE("compare raises no false alarm while the source is written", "[audit]") {
  SmallTree rig;
  rig.tree.node("lite").settings = "[sink.lite.table.\"public.item\"]\nwhere = \"n > 10\"\nexclude_columns = [\"b\"]";
  rig.start_with(kItems);
  Repeater writer = writer_of_items(rig.source);
  for (int round = 0; round < 4; ++round) {
    CHECK_THAT(rig.tree.run({"compare"}), Contains("pg: equal") && Contains("lite: equal"));
  }
  writer.finish();
}

TEST_CASE("compare names the keys that differ, and repairs them under writes", "[audit]") {
  SmallTree rig;
  rig.start_with(kItems);
  tamper(rig, R"(UPDATE item SET body = 'wrong' WHERE id = 5; DELETE FROM item WHERE id = 1500;
                 INSERT INTO item (id) VALUES (9000); DELETE FROM tally WHERE k = 3;)");
  Repeater writer = writer_of_items(rig.source);
  const Outcome found = rig.tree.call({"compare"});
  CHECK(found.status == 1);
  CHECK_THAT(found.out, Contains("(id)=(5) differs") && Contains("(id)=(1500) is missing") &&
                            Contains("(id)=(9000) is only on the target") &&
                            Contains("lite: public.tally: 0 changed, 4 missing"));
  CHECK(rig.tree.call({"status"}).status == 1);

  CHECK_THAT(rig.tree.run({"compare", "--repair"}), Contains("pg: repaired") && Contains("lite: repaired"));
  writer.finish();
  rig.require_copies_equal();
  CHECK(rig.tree.call({"status"}).status == 0);
}

TEST_CASE("compare names a table that is gone from the target, and a sink that is down", "[audit]") {
  SmallTree rig;
  rig.start_with(kItems);
  tamper(rig, "DROP TABLE tally");
  CHECK(rig.tree.call({"compare", "pg", "--table", "item"}).status == 0);
  CHECK(rig.tree.call({"compare", "--table", "nowhere"}).status == 2);
  rig.tree.stop("lite");
  CHECK_THAT(rig.tree.call({"compare", "pg"}).out, Contains("pg: public.tally: the target cannot read it"));
  const Outcome found = rig.tree.call({"compare", "lite", "--timeout", "3s"});
  CHECK(found.status == 1);
  CHECK_THAT(found.out, Contains("lite: NOT COMPARED: it is unreachable. The order stands"));
  rig.tree.launch("lite");
  eventually([&] { return contains(contents_of(rig.tree.log_of("lite")), "1 are not equal"); }, "the audit");

  tamper(rig, "ALTER TABLE item DROP COLUMN n");
  CHECK_THAT(rig.tree.run({"compare", "--repair"}),
             Contains("loaded again") && Contains("pg: repaired") && Contains("lite: repaired"));
  CHECK(rig.on_targets("SELECT count(*), sum(n) FROM item") == "3000|4501500");
  CHECK(rig.on_targets("SELECT count(*) FROM tally") == "200");
  CHECK(rig.tree.call({"status"}).status == 0);
}

TEST_CASE("a scheduled audit repairs by itself", "[audit]") {
  SmallTree rig;
  rig.set_sink_rules("audit_every = \"1s\"\naudit_repair = true");
  rig.start_with(kItems);
  tamper(rig, "UPDATE item SET n = 0 WHERE id = 77");
  const std::string query = "SELECT n FROM item WHERE id = 77";
  eventually([&] { return rig.pg.sql(query) == "77" && rig.lite.sql(query) == "77"; }, "the repair");
  rig.require_copies_equal();
}

TEST_CASE("adopt takes over an outdated dump without loading it", "[audit]") {
  SmallTree rig;
  rig.source.sql(kItems);
  rig.pg.sql(output_of({.words = {postgres_program("pg_dump"), rig.source.url()}}));
  const std::string untouched = row_versions(rig.pg, "item", "id BETWEEN 100 AND 1000");
  rig.source.sql(
      "UPDATE item SET n = -1 WHERE id = 2500; DELETE FROM item WHERE id = 2501; CREATE TABLE late AS SELECT 1 AS a");
  rig.tree.start();
  const std::string error = rig.tree.await_error("pg", "`fanlog adopt pg`");
  CHECK_THAT(error, Contains("item") || Contains("tally"));
  CHECK(error.find("fanlog reload") == error.rfind("fanlog reload"));
  Repeater writer = writer_of_items(rig.source);
  CHECK_THAT(rig.tree.run({"adopt", "pg"}), Contains("pg: repaired"));
  writer.finish();
  rig.require_copies_equal();
  CHECK(row_versions(rig.pg, "item", "id BETWEEN 100 AND 1000") == untouched);
}

TEST_CASE("three rows among a million are found and mended with under 1% of the table", "[audit][slow]") {
  SmallTree rig;
  rig.start_with(R"(CREATE TABLE big (id int PRIMARY KEY, n int, note text);
                    INSERT INTO big SELECT g, 0, md5(g::text) FROM generate_series(1, 1000000) g;)");
  tamper(rig, "UPDATE big SET note = 'wrong' WHERE id IN (17, 500000, 999999)");
  Repeater writer(1ms, [&] {
    rig.source.sql(R"(DO $$ DECLARE k int; BEGIN FOR i IN 1..500 LOOP k := 100 + floor(random() * 400000);
                      UPDATE big SET n = n + 1 WHERE id = k; COMMIT; END LOOP; END $$)");
  });
  CHECK_THAT(rig.tree.call({"compare"}).out, Contains("pg: public.big: 3 changed, 0 missing, 0 only") &&
                                                 Contains("lite: public.big: 3 changed, 0 missing, 0 only") &&
                                                 Contains("(id)=(500000) differs"));
  const uint64_t moved = bytes_moved(rig.tree.run({"compare", "--repair"}));
  writer.finish();
  const uint64_t table = std::stoull(rig.source.sql("SELECT sum(length(big::text)) FROM big"));
  WARN("moved " << moved << " bytes of " << table);
  CHECK(moved < table / 100);
  rig.require_copies_equal(120s);
}

TEST_CASE("the source wins a conflict, and the table shows as out of sync", "[drift]") {
  SmallTree rig;
  rig.start_with(kItems);
  tamper(rig, "DELETE FROM item WHERE id = 100; INSERT INTO item (id) VALUES (5000)");
  rig.source.sql("UPDATE item SET n = 0 WHERE id = 100; INSERT INTO item (id, n) VALUES (5000, 1)");
  rig.require_copies_equal();
  rig.tree.stop("pg");
  rig.tree.launch("pg");
  rig.tree.wait();
  const Outcome status = rig.tree.call({"status", "--json"});
  CHECK(status.status == 1);
  CHECK_THAT(status.out, Contains(R"("conflicts":2)") && Contains(R"("out_of_sync":["public.item"])"));
  rig.tree.run({"compare"});
  CHECK(rig.tree.call({"status"}).status == 0);
}

TEST_CASE("a bad row halts its sink alone at its transaction, which skip saves", "[drift]") {
  SmallTree rig;
  const bool large = GENERATE(false, true);
  const bool conflict = GENERATE(false, true);
  if (conflict) rig.tree.node("pg").settings = "on_conflict = \"halt\"";
  rig.start_with("CREATE TABLE t (id int PRIMARY KEY, v text)");
  rig.pg.sql(conflict ? "INSERT INTO t VALUES (3, 'mine')" : "ALTER TABLE t ADD CHECK (id <> 3)");
  rig.tree.stop("hq");
  rig.source.sql(std::string("INSERT INTO t VALUES (1, 'before'); BEGIN; INSERT INTO t VALUES (2, repeat('x', ") +
                 (large ? "3000000" : "1") + ")), (3, 'bad'); COMMIT; INSERT INTO t VALUES (4, 'after');");
  rig.tree.launch("hq");
  const std::string error = rig.tree.await_error("pg", "the insert of public.t (id)=(3)");
  rig.tree.wait({"lite"});
  const std::string rows = "SELECT string_agg(id::text, ',' ORDER BY id) FROM t WHERE v <> 'mine'";
  CHECK(rig.pg.sql(rows) == "1");

  const size_t start = error.find("fanlog skip pg ") + 15;
  const std::string position = error.substr(start, error.find('`', start) - start);
  CHECK(rig.tree.call({"skip", "pg", position + "1"}).status == 2);
  rig.tree.run({"skip", "pg", position});
  rig.tree.wait();
  CHECK(rig.pg.sql(rows) == "1,4");
  CHECK(rig.tree.call({"status"}).status == 1);
  std::ostringstream saved;
  saved << std::ifstream(std::filesystem::directory_iterator(rig.tree.folder() / "data/pg/skipped")->path()).rdbuf();
  CHECK(contains(saved.str(), R"("after":{"id":"2","v":"x)"));
  CHECK(contains(saved.str(), R"("after":{"id":"3","v":"bad"})"));

  if (large || conflict) return;
  const Outcome repair = rig.tree.call({"compare", "pg", "--repair"});
  CHECK(repair.status == 1);
  CHECK_THAT(repair.out, Contains("the target refuses its repair") && Contains("t_id_check"));
  rig.source.sql("INSERT INTO t VALUES (5, 'later')");
  rig.tree.wait();
  CHECK(rig.pg.sql(rows) == "1,4,5");
}

TEST_CASE("a halted sink goes on by itself once the target is mended", "[drift]") {
  SmallTree rig;
  rig.start_with("CREATE TABLE t (id int PRIMARY KEY)");
  rig.pg.sql("ALTER TABLE t ADD CONSTRAINT picky CHECK (id <> 3)");
  rig.source.sql("DO $$ BEGIN FOR i IN 1..6 LOOP INSERT INTO t VALUES (i); COMMIT; END LOOP; END $$");
  rig.tree.await_error("pg", "(id)=(3)");
  rig.tree.kill("pg");
  rig.pg.sql("ALTER TABLE t DROP CONSTRAINT picky");
  rig.tree.launch("pg");
  rig.require_copies_equal();
  CHECK(rig.tree.call({"status"}).status == 0);
}

TEST_CASE_METHOD(SmallTree, "check and compare name a generated column that the target's locale changes", "[audit]") {
  const auto create_anew = [](PostgresServer& server, const Database& database, const std::string& locale) {
    server.admin().sql("DROP DATABASE " + database.name() + "; CREATE DATABASE " + database.name() +
                       " TEMPLATE template0 ENCODING 'UTF8' LOCALE '" + locale + "'");
  };
  create_anew(PostgresServer::shared(), source, "C.utf8");
  create_anew(target_server(), pg, "C");
  // The digests of `card` and `tail` must stay with the origin, and the target has neither column.
  set_sink_rules("[sink.SINK.table.\"public.person\"]\nexclude_columns = [\"card\"]");
  start_with(R"(
    CREATE TABLE person (id int PRIMARY KEY, name text, card text, login text GENERATED ALWAYS AS (lower(name)) STORED,
      twice int GENERATED ALWAYS AS (id * 2) STORED, tail int GENERATED ALWAYS AS (length(card)) STORED);
    INSERT INTO person VALUES (1, 'ADA', '1234'))");
  CHECK_THAT(tree.run({"check"}),
             Contains("is not the source's") && Contains("public.person.login") && !Contains("twice"));
  tree.run({"compare"});

  source.sql("INSERT INTO person VALUES (2, 'ÉVA', '5678')");
  const Outcome audit = tree.call({"compare"});
  CHECK(audit.status == 1);
  CHECK_THAT(audit.out, Contains("pg: public.person: the generated values of login differ") && Contains("lite: equal"));
  CHECK_THAT(tree.call({"compare", "pg", "--repair"}).out, Contains("even after a load"));
}

TEST_CASE("a sealed stream's rows are nowhere on a relay's disk", "[seal]") {
  SmallTree rig;
  const bool sealed = GENERATE(false, true);
  if (sealed) rig.tree.node("hq").settings = "seal = true";
  rig.start_with(kItems);
  const std::string secret = "q7Zk3Vb9Lx1Tm5Rw";
  rig.source.sql("UPDATE item SET body = '" + secret + "' WHERE id = 30; ALTER TABLE item ADD extra int");
  rig.tree.wait();
  rig.tree.kill("hq");
  rig.tree.launch("hq");
  rig.tree.run({"compare"});
  rig.require_copies_equal();
  bool found = false;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(rig.tree.folder() / "data/hub")) {
    std::ostringstream bytes;
    if (entry.is_regular_file()) bytes << std::ifstream(entry.path()).rdbuf();
    found |= contains(bytes.str(), secret);
  }
  CHECK(found == !sealed);
}

}  // namespace fanlog::test
