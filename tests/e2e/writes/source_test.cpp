// What the origin makes of the writes of SQLite copies, through a whole tree.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

// The origin `hq`, the relay `hub`, and beneath it the writable copies `north` and `south`.
struct MemberTills {
  MemberTills() {
    source.sql(R"(
      CREATE TABLE member (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, mail text UNIQUE, town text);
      CREATE TABLE total (id int PRIMARY KEY, n int NOT NULL);
      INSERT INTO total VALUES (1, 0))");
    tree.add_origin("hq", source.url());
    tree.add_relay("hub", "hq");
    for (const auto& [name, file] : {std::pair("north", &north), {"south", &south}}) {
      tree.add_sink(name, "hub", file->url()).settings =
          fmt::format("writes = [\"public.*\"]\n[sink.{}.table.\"public.total\"]\ncounters = [\"n\"]\n", name);
    }
  }

  void start() {
    tree.start();
    tree.wait();
  }

  static void enrol(const SqliteFile& till, const std::string& mail) {
    till.sql(fmt::format(R"(
      BEGIN IMMEDIATE; UPDATE _fanlog_keys SET key = next WHERE name = 'member';
      INSERT INTO member (id, mail) SELECT key, '{}' FROM _fanlog_keys WHERE name = 'member';
      UPDATE total SET n = n + 1; INSERT INTO _fanlog_boundary DEFAULT VALUES; COMMIT)",
                         mail));
  }

  void require_members(const Database& database, int count) const {
    tree.wait();
    CHECK(database.sql("SELECT count(*), (SELECT n FROM total) FROM member") == fmt::format("{0}|{0}", count));
    require_equal(database, north);
    require_equal(database, south);
  }

  // The source applies the commit, but the copy does not hear of it.
  void enrol_without_receipt(const std::string& mail) {
    tree.run({"pause", "north"});
    tree.await_state("north", "paused");
    enrol(north, mail);
    eventually([&] { return source.sql(fmt::format("SELECT count(*) FROM member WHERE mail = '{}'", mail)) == "1"; },
               "the commit to reach the source");
    tree.stop("north");
  }

  nlohmann::json refused() const { return nlohmann::json::parse(tree.run({"conflicts", "--json"})).at("refused"); }

  ScratchDatabase source{PostgresServer::shared()};
  ScratchDatabase standby{target_server()};
  Tree tree;
  SqliteFile north{tree.folder() / "north.db"};
  SqliteFile south{tree.folder() / "south.db"};
};

TEST_CASE_METHOD(MemberTills, "two copies insert the same unique value while cut off, and DDL passes", "[writes]") {
  start();
  tree.stop("hub");
  enrol(north, "same");
  enrol(south, "same");
  enrol(north, "n");
  enrol(south, "s");
  source.sql(R"(ALTER TABLE member RENAME mail TO address; ALTER TABLE member DROP town, ADD since int DEFAULT 7;
                INSERT INTO member (address) VALUES ('hq'); UPDATE total SET n = n + 1;
                SELECT pg_logical_emit_message(true, 'fanlog_writes', repeat('no receipt', 9)))");
  tree.launch("hub");
  require_members(source, 4);
  CHECK(source.sql("SELECT string_agg(address || since, ' ' ORDER BY address) FROM member") == "hq7 n7 s7 same7");
  const nlohmann::json lost = refused();
  REQUIRE(lost.size() == 1);
  CHECK(lost[0].at("reason") == "constraint");
  CHECK(lost[0].at("change_count") == 2);
  CHECK(tree.call({"status"}).status == 0);
}

TEST_CASE_METHOD(MemberTills, "an ordinary role applies writes with the grants that check names", "[writes]") {
  const std::string role = "origin_" + source.name();
  source.sql(fmt::format("CREATE ROLE {} LOGIN", role));
  tree.add_origin("hq", source.url(role));
  tree.save();
  source.sql(tree.run({"check", "--sql", "hq"}));
  const std::string grant = fmt::format("GRANT INSERT, UPDATE, DELETE ON public.member, public.total TO \"{}\";", role);
  CHECK_THAT(tree.call({"check"}).said(), Catch::Contains(grant));
  source.sql(grant);
  CHECK_THAT(tree.call({"check"}).said(), !Catch::Contains("GRANT INSERT"));
  start();
  enrol(north, "n");
  require_members(source, 1);

  tree.stop("hq");
  source.sql(tree.run({"teardown", "hq"}));
  CHECK(source.sql("SELECT count(*) FROM pg_namespace WHERE nspname = 'fanlog'") == "0");
}

TEST_CASE_METHOD(MemberTills, "a teardown of the origin keeps refusals, and doubles no commit", "[writes]") {
  start();
  enrol(south, "twice");
  enrol(south, "twice");
  tree.wait();
  enrol_without_receipt("n");
  tree.stop("hq");
  CHECK_THAT(tree.run({"teardown", "hq"}), Catch::Contains("1 refused writes"));
  CHECK(source.sql("SELECT to_regclass('fanlog.write_ledger') IS NULL") == "t");
  tree.launch("hq");
  tree.launch("north");
  tree.await_state("hq", "streaming");
  tree.run({"resume", "north"});
  require_members(source, 2);
  CHECK(refused().size() == 1);
}

TEST_CASE_METHOD(MemberTills, "commits on SQLite copies pass a role swap exactly once", "[writes][swap]") {
  tree.add_sink("paris", "hq", standby.url()).settings = fmt::format("address = \"127.0.0.1:{}\"\n", free_port());
  start();
  enrol_without_receipt("applied");
  enrol(north, "unsent");
  enrol(south, "s");
  tree.run({"promote", "paris"});
  standby.sql("INSERT INTO member (mail) VALUES ('paris'); UPDATE total SET n = n + 1");
  enrol(south, "later");
  tree.launch("north");
  tree.run({"resume", "north"});
  require_members(standby, 5);
  CHECK(refused().empty());
}

}  // namespace
}  // namespace fanlog::test
