// Running without a superuser, and what stays private.
#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"
#include "tests/harness/paths.h"

namespace fanlog::test {
namespace {

using Catch::Contains;
namespace fs = std::filesystem;

constexpr const char* kShop = R"(
  CREATE SCHEMA crm;
  CREATE TYPE mood AS ENUM ('calm', 'cross');
  CREATE TABLE crm.customer (id serial PRIMARY KEY, region text, mood mood);
  CREATE TABLE log (customer int REFERENCES crm.customer, note text);
  ALTER TABLE log ENABLE ROW LEVEL SECURITY;
  INSERT INTO crm.customer (region, mood) VALUES ('eu', 'calm'), ('us', 'cross');
  INSERT INTO log VALUES (1, 'first');)";

// Roles belong to a whole server, so each test names its own after its databases.
struct Unprivileged : SmallTree {
  Unprivileged() {
    source.sql(kShop + ("CREATE ROLE " + quoted_reader + " LOGIN"));
    pg.sql("CREATE ROLE " + writer + " LOGIN");
    tree.add_origin("hq", source.url("it%27s%20" + source.name()));
    tree.add_sink("pg", "hub", pg.url(writer));
    tree.save();
  }

  void prepare() const {
    source.sql(tree.run({"check", "--sql", "hq"}));
    pg.sql(tree.run({"check", "--sql", "pg"}));
  }

  std::string as_reader(const std::string& sql) const { return source.sql("SET ROLE " + quoted_reader + ";" + sql); }

  std::string quoted_reader = "\"it's " + source.name() + '"';
  std::string writer = "writer_" + pg.name();
};

TEST_CASE_METHOD(Unprivileged, "after the printed SQL, no node needs a superuser", "[security]") {
  const SqliteFile europe = sqlite_file("europe");
  tree.add_sink("europe", "hub", europe.url()).settings =
      "[sink.europe.table.\"crm.customer\"]\nwhere = \"region = 'eu'\"";
  tree.start();
  const Outcome check = tree.call({"check"});
  REQUIRE(check.status == 1);
  REQUIRE_THAT(check.said(), Contains("check --sql hq") && Contains("REPLICATION") && Contains("check --sql pg") &&
                                 Contains("GRANT SET ON PARAMETER"));
  tree.await_error("hq", "check --sql hq");
  tree.await_error("pg", "check --sql pg");
  REQUIRE_THROWS_WITH(PostgresServer::shared().admin().sql(tree.run({"check", "--sql", "hq"})),
                      Contains("run this in the database " + source.name()));

  prepare();
  prepare();
  tree.run({"check"});
  source.sql("UPDATE log SET note = 'second'");
  require_copies_equal();

  source.sql(R"(
    CREATE EXTENSION citext;
    CREATE TABLE tag (name citext, id int GENERATED ALWAYS AS IDENTITY);
    INSERT INTO tag VALUES ('a'); UPDATE tag SET name = 'b';
    ALTER TABLE crm.customer ADD score float8 DEFAULT random();
    GRANT SELECT ON tag TO PUBLIC;
    UPDATE crm.customer SET region = CASE region WHEN 'eu' THEN 'us' ELSE 'eu' END)");
  require_copies_equal();
  REQUIRE(europe.sql("SELECT id FROM crm_customer") == "2");
  REQUIRE(pg.sql("SELECT last_value FROM crm.customer_id_seq") == "2");

  pg.sql("DELETE FROM log");
  tree.run({"reload", "pg"});
  require_copies_equal();

  tree.stop("hq");
  tree.stop("pg");
  tree.run({"teardown", "pg"});
  const std::string rest = tree.run({"teardown", "hq"});
  source.sql(rest);
  source.sql(rest);
  REQUIRE(source
              .sql(R"(
    SELECT nspname FROM pg_namespace WHERE nspname = 'fanlog'
    UNION ALL SELECT slot_name FROM pg_replication_slots WHERE database = current_database()
    UNION ALL SELECT pubname FROM pg_publication
    UNION ALL SELECT evtname FROM pg_event_trigger
    UNION ALL SELECT relname FROM pg_class WHERE relreplident = 'f')")
              .empty());
}

TEST_CASE_METHOD(Unprivileged, "the origin's role gets only the functions made for it, and others none", "[security]") {
  prepare();
  REQUIRE(as_reader(R"(
    SELECT DISTINCT proname ~ '^ddl_origin_', prosecdef, lanname, proconfig[1] FROM pg_proc JOIN pg_language l ON l.oid = prolang
    WHERE pronamespace = 'fanlog'::regnamespace AND has_function_privilege(pg_proc.oid, 'execute'))") ==
          "t|t|sql|search_path=pg_catalog, pg_temp");
  for (const char* sql : {"INSERT INTO fanlog.scheme_event VALUES ('')", "CREATE TABLE fanlog.t ()",
                          "SELECT fanlog.ddl_set_identity('log'::regclass, 'nothing')", "DELETE FROM log"}) {
    REQUIRE_THROWS_WITH(as_reader(sql), Contains("permission denied"));
  }
  REQUIRE(source
              .sql("SELECT proname FROM pg_proc WHERE pronamespace = 'fanlog'::regnamespace AND "
                   "has_function_privilege('public', oid, 'execute')")
              .empty());
}

TEST_CASE_METHOD(Unprivileged, "a role's default does for the grant that PostgreSQL 14 lacks", "[security]") {
  prepare();
  pg.sql("REVOKE SET ON PARAMETER session_replication_role FROM " + writer + "; ALTER ROLE " + writer +
         " IN DATABASE " + pg.name() + " SET session_replication_role = replica");
  tree.start();
  require_copies_equal();
}

TEST_CASE_METHOD(Unprivileged, "an untrusted extension waits for a superuser, who is told", "[security]") {
  source.sql("CREATE EXTENSION dblink; CREATE TABLE found (result dblink_pkey_results)");
  prepare();
  tree.start();
  REQUIRE_THAT(tree.await_error("pg", "trusted"), Contains("CREATE EXTENSION \"dblink\""));
  pg.sql("CREATE EXTENSION dblink");
  require_copies_equal();
}

TEST_CASE_METHOD(Unprivileged, "DDL while the triggers are off arrives once the SQL has run again", "[security]") {
  prepare();
  tree.start();
  tree.wait();
  source.sql("ALTER EVENT TRIGGER _fanlog_command DISABLE; CREATE INDEX unseen ON log (note)");
  prepare();
  eventually([&] { return pg.sql("SELECT to_regclass('unseen')") == "unseen"; }, "the index to arrive");
}

TEST_CASE_METHOD(SmallTree, "check finds a wrong rule before the origin's first run", "[security]") {
  source.sql(kShop);
  set_sink_rules("[sink.SINK.table.\"crm.customer\"]\nwhere = \"country = 'eu'\"");
  tree.save();
  REQUIRE_THAT(tree.call({"check"}).said(), Contains("country") && Contains("SET max_slot_wal_keep_size = '"));
  REQUIRE(source.sql("SELECT to_regnamespace('fanlog')").empty());
}

TEST_CASE_METHOD(SmallTree, "a stranger and a removed node are refused in the log", "[security]") {
  start_with(kShop);
  const auto await_refusal = [&](const std::string& parent) {
    const auto logged = [&] { return contains(contents_of(tree.log_of(parent)), "refused a key from 127.0.0.1"); };
    eventually(logged, "a refusal by " + parent);
  };
  tree.stop("lite");
  fs::copy_file(tree.file(), tree.folder() / "former.toml");
  tree.remove("lite");
  tree.activate();
  tree.wait();
  CHECK_FALSE(contains(contents_of(tree.log_of("hq")) + contents_of(tree.log_of("hub")), "refused a key"));
  const Process removed({.words = {fanlog_program(), "run", "lite", "-c", tree.folder() / "former.toml"}});
  await_refusal("hub");

  tree.add_sink("stranger", "hq", sqlite_file("stranger").url());
  tree.save();
  tree.launch("stranger");
  await_refusal("hq");
}

TEST_CASE_METHOD(SmallTree, "queues and keys are private, and no password leaves the file", "[security]") {
  tree.add_origin("hq", source.url("postgres:swordfish"));
  tree.add_sink("pg", "hub", pg.url("postgres:swordfish"));
  tree.add_sink("lost", "hub", pg.url("nobody:swordfish"));
  source.sql(kShop);
  tree.start();
  tree.wait({"pg", "lite"});
  tree.await_error("lost", "nobody");

  for (const Tree::Words& words : {Tree::Words{"status"}, Tree::Words{"status", "--json"}, Tree::Words{"check"},
                                   Tree::Words{"check", "--sql", "hq"}, Tree::Words{"check", "--sql", "lost"}}) {
    CHECK_THAT(tree.call(words).said(), !Contains("swordfish"));
  }
  for (const char* node : {"hq", "hub", "pg", "lite", "lost"}) tree.stop(node);

  size_t private_files = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(tree.folder())) {
    const fs::path path = entry.path().lexically_relative(tree.folder());
    CAPTURE(path);
    if (entry.is_regular_file() && entry.path() != tree.file()) {
      CHECK_FALSE(contains(contents_of(entry.path()), "swordfish"));
    }
    if (!path.string().starts_with("data/") && path.extension() != ".key") continue;
    CHECK((entry.status().permissions() & (fs::perms::group_all | fs::perms::others_all)) == fs::perms::none);
    ++private_files;
  }
  CHECK(private_files > 10);
}

}  // namespace
}  // namespace fanlog::test
