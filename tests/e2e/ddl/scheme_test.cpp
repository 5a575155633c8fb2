// Scheme changes that take more than a SQL case: activations, and what users did to a target.
#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"
#include "tests/e2e/rig/workload.h"

namespace fanlog::test {
namespace {

constexpr const char* kItems = "CREATE TABLE item (id serial PRIMARY KEY, v text); INSERT INTO item (v) VALUES ('a')";

TEST_CASE_METHOD(SmallTree, "a stopped sink follows migrations and a move from its old file", "[activate][slow]") {
  Pgbench::create_tables(source);
  const ScratchDatabase away(target_server());
  tree.add_sink("away", "hub", away.url());
  tree.node("hq").settings = R"(tables = ["public.pgbench_*"])";
  // pgbench never touches these rows.
  start_with(std::string(kItems) + R"(;
    INSERT INTO pgbench_accounts VALUES (-1, 1, 0); INSERT INTO pgbench_tellers VALUES (-1, 1, 0);
    INSERT INTO pgbench_branches VALUES (-1, 0); INSERT INTO pgbench_history (aid, delta) VALUES (-1, 0))");
  const auto untouched_rows = [&] {
    return std::vector{
        row_versions(away, "pgbench_accounts", "aid = -1"), row_versions(away, "pgbench_tellers", "tid = -1"),
        row_versions(away, "pgbench_branches", "bid = -1"), row_versions(away, "pgbench_history", "aid = -1")};
  };
  const std::vector<std::string> loaded_once = untouched_rows();
  const std::filesystem::path old_file = tree.folder() / "old.toml";
  std::filesystem::copy_file(tree.file(), old_file);
  tree.stop("away");

  Pgbench pgbench(source);
  Repeater pg_reader = balance_reader_of(pg);
  Repeater lite_reader = balance_reader_of(lite);
  const auto others_go_on = [&] {
    const int64_t before = Session(source).number("SELECT count(*) FROM pgbench_history");
    pgbench.await_transfers();
    tree.wait({"pg", "lite"});
    REQUIRE(std::stoll(pg.sql("SELECT count(*) FROM pgbench_history")) > before);
    REQUIRE(std::stoll(lite.sql("SELECT count(*) FROM pgbench_history")) > before);
  };

  source.sql("ALTER TABLE pgbench_accounts ADD tier text NOT NULL DEFAULT 'basic'");
  others_go_on();
  tree.node("hq").settings = R"(tables = ["public.pgbench_*", "public.item"])";
  tree.activate();
  others_go_on();
  source.sql("ALTER TABLE pgbench_tellers RENAME filler TO note; CREATE INDEX CONCURRENTLY ON pgbench_history (aid)");
  others_go_on();
  tree.add_relay("branch", "hq");
  tree.node("away").from = R"("branch")";
  tree.activate();
  tree.launch("branch");
  others_go_on();
  source.sql("ALTER TABLE pgbench_branches DROP filler; CREATE TABLE pgbench_notes AS SELECT 1 AS n");
  others_go_on();

  tree.launch("away", old_file);
  tree.wait({"away"});
  eventually([&] { return tree.status_of("away").parent == "branch"; }, "the sink to move beneath its new relay");
  pgbench.finish();
  require_copies_equal();
  require_equal(source, away);
  REQUIRE(untouched_rows() == loaded_once);
  REQUIRE(tree.status_of("away").applied_topology == tree.status_of("hq").applied_topology);
  pg_reader.finish();
  lite_reader.finish();
}

TEST_CASE_METHOD(SmallTree, "an edited file changes nothing until it is activated", "[activate]") {
  start_with(kItems);
  const uint64_t version = tree.status_of("pg").applied_topology;
  set_sink_rules("[sink.SINK.table.\"public.item\"]\nwhere = \"v = 'a'\"");
  tree.save();
  REQUIRE_THAT(tree.run({"activate", "--dry-run"}), Catch::Contains("public.item") && Catch::Contains("FULL"));
  for (const char* node : {"hq", "hub", "pg", "lite"}) tree.stop(node);
  tree.start();
  source.sql("INSERT INTO item (v) VALUES ('b')");
  require_copies_equal();
  REQUIRE(source.sql("SELECT relreplident FROM pg_class WHERE relname = 'item'") == "d");
  REQUIRE_THAT(contents_of(tree.log_of("pg")), Catch::Contains("activate"));

  tree.activate();
  tree.wait();
  REQUIRE(on_targets("SELECT v FROM item") == "a");
  eventually([&] { return tree.status_of("pg").applied_topology == version + 1; }, "the next scheme version");
}

TEST_CASE_METHOD(SmallTree, "sinks are moved from a parent that is gone for good", "[activate]") {
  start_with(kItems);
  tree.kill("hub");
  source.sql("INSERT INTO item (v) VALUES ('b')");
  const std::string loaded_once = row_versions(pg, "item", "id = 1");

  tree.remove("hub");
  tree.node("pg").from = tree.node("lite").from = R"("hq")";
  tree.activate();
  require_copies_equal();
  REQUIRE(row_versions(pg, "item", "id = 1") == loaded_once);
}

TEST_CASE_METHOD(SmallTree, "what a user added on a target survives DDL", "[ddl]") {
  start_with(kItems);
  const std::string additions =
      "CREATE TABLE mine (n int); INSERT INTO mine VALUES (5); ALTER TABLE item ADD remark text;"
      "UPDATE item SET remark = 'kept'; CREATE INDEX my_index ON item (id, remark)";
  pg.sql(additions);
  lite.sql(additions);
  source.sql(
      "UPDATE item SET v = 'b'; ALTER TABLE item ADD n int DEFAULT 2; ALTER TABLE item RENAME v TO w;"
      "ALTER TABLE item ALTER w SET NOT NULL; INSERT INTO item (w) VALUES ('c')");
  tree.wait();
  REQUIRE(on_targets("SELECT id, w, n, remark FROM item ORDER BY id") == "1|b|2|kept\n2|c|2|");
  REQUIRE(on_targets("SELECT * FROM mine") == "5");
  REQUIRE(pg.sql("SELECT tablename FROM pg_indexes WHERE indexname = 'my_index'") == "item");
  REQUIRE(lite.sql("SELECT tbl_name FROM sqlite_schema WHERE name = 'my_index'") == "item");
}

TEST_CASE_METHOD(SmallTree, "a change that one target cannot take halts that sink alone", "[ddl]") {
  start_with(kItems);
  pg.sql("ALTER TABLE item ADD CONSTRAINT picky CHECK (v <> 'bad')");
  source.sql("INSERT INTO item (v) VALUES ('bad'); INSERT INTO item (v) VALUES ('later')");
  tree.await_state("pg", "halted");
  REQUIRE_THAT(tree.status_of("pg").error, Catch::Contains("picky") && Catch::Contains("item"));
  tree.wait({"lite"});
  require_equal(source, lite);
  REQUIRE(pg.sql("SELECT v FROM item") == "a");

  pg.sql("ALTER TABLE item DROP CONSTRAINT picky");
  tree.stop("pg");
  tree.launch("pg");
  require_copies_equal();
}

TEST_CASE_METHOD(SmallTree, "a sequence's value follows the source", "[ddl]") {
  start_with(kItems);
  source.sql("SELECT setval('item_id_seq', 5000); INSERT INTO item (v) VALUES ('b')");
  const auto followed = [&] { return pg.sql("SELECT last_value >= 5001 FROM item_id_seq") == "t"; };
  REQUIRE_NOTHROW(eventually(followed, "the sequence to follow"));
}

TEST_CASE_METHOD(SmallTree, "only a sink with privileges = true follows owners and grants", "[ddl]") {
  const ScratchDatabase strict(target_server());
  tree.add_sink("strict", "hub", strict.url()).settings = "privileges = true";
  start_with(kItems);
  source.sql(R"(
    CREATE ROLE keeper LOGIN; CREATE ROLE clerk LOGIN;
    ALTER TABLE item OWNER TO keeper, ENABLE ROW LEVEL SECURITY;
    GRANT SELECT ON item TO clerk;
    CREATE POLICY few ON item TO clerk USING (id = 1))");
  tree.wait();
  const std::string privileges = R"(
    SELECT relowner::regrole, relrowsecurity, has_table_privilege('clerk', oid, 'SELECT'),
           (SELECT polname FROM pg_policy) FROM pg_class WHERE relname = 'item')";
  REQUIRE(strict.sql(privileges) == "keeper|t|t|few");
  REQUIRE(strict.sql("SELECT bool_or(rolcanlogin) FROM pg_roles WHERE rolname IN ('keeper', 'clerk')") == "f");
  REQUIRE(pg.sql(privileges) == "postgres|f|f|");
}

TEST_CASE_METHOD(SmallTree, "an ordinary role's DDL is replicated but it cannot write a scheme event", "[ddl]") {
  start_with(std::string(kItems) + "; CREATE ROLE app; GRANT CREATE ON SCHEMA public TO app");
  source.sql("SET ROLE app; CREATE TABLE note (v text); INSERT INTO note VALUES ('a'); UPDATE note SET v = 'b'");
  REQUIRE_THROWS_WITH(source.sql("SET ROLE app; INSERT INTO fanlog.scheme_event VALUES ('{}')"),
                      Catch::Contains("permission denied"));
  require_copies_equal();
}

}  // namespace
}  // namespace fanlog::test
