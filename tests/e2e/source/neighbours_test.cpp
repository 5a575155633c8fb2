// The application and other tools on the source must not be able to tell that Fanlog is there.

#include <catch2/catch.hpp>

#include "tests/e2e/rig/lock_waiter.h"
#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

std::string identity_of(const Database& source, const std::string& table) {
  return source.sql("SELECT relreplident FROM pg_class WHERE oid = '" + table + "'::regclass");
}

std::string published(const Database& source) {
  return source.sql(
      "SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_publication_tables "
      "WHERE pubname = 'fanlog_hq' AND schemaname <> 'fanlog'");
}

void await_log(const Tree& tree, const std::string& node, const std::string& part) {
  eventually([&] { return contains(contents_of(tree.log_of(node)), part); }, node + " to log " + part);
}

TEST_CASE_METHOD(SmallTree, "DDL leaves lastval, other transactions and the application's event triggers alone",
                 "[source]") {
  start_with(R"(
    CREATE TABLE tenant (id serial PRIMARY KEY); SELECT setval('tenant_id_seq', 1000);
    CREATE TABLE ddl_log (tag text);
    CREATE FUNCTION log_ddl() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO ddl_log VALUES (tg_tag); END $$;
    CREATE EVENT TRIGGER log_ddl ON ddl_command_end EXECUTE FUNCTION log_ddl())");
  CHECK(source.sql("INSERT INTO tenant DEFAULT VALUES; CREATE TABLE note (body text); SELECT lastval()") == "1001");
  source.sql("INSERT INTO note VALUES ('a'); UPDATE note SET body = 'b'");
  CHECK(source.sql("TABLE ddl_log") == "CREATE TABLE");

  source.sql("ALTER EVENT TRIGGER log_ddl ENABLE ALWAYS; CREATE TABLE loud (n int); UPDATE loud SET n = 1");
  CHECK(source.sql("SELECT count(*) FROM ddl_log WHERE tag LIKE 'ALTER%'") == "0");
  CHECK(source.sql("SELECT evtenabled FROM pg_event_trigger WHERE evtname = 'log_ddl'") == "A");
  source.sql("DROP EVENT TRIGGER log_ddl");
  Session one(source);
  Session other(source);
  for (Session* session : {&one, &other}) session->sql("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1");
  one.sql("CREATE TABLE a (n int); ALTER TABLE a ADD m int");
  other.sql("CREATE TABLE b (n int); ALTER TABLE b ADD m int");
  one.sql("ALTER TABLE a ADD PRIMARY KEY (n)");
  other.sql("ALTER TABLE b ADD PRIMARY KEY (n)");
  CHECK_NOTHROW(one.sql("INSERT INTO a VALUES (1); COMMIT"));
  CHECK_NOTHROW(other.sql("INSERT INTO b VALUES (1); COMMIT"));

  // The setting by which the triggers know Fanlog's own DDL gives nobody else a way past them.
  source.sql("SET fanlog.nested = '(0,1)'; CREATE TABLE sly (n int); INSERT INTO sly VALUES (1); UPDATE sly SET n = 2");
  tree.wait();
  CHECK(on_targets("SELECT n FROM sly") == "2");
  require_equal(source, lite);
}

TEST_CASE_METHOD(SmallTree, "the owner can dump the source, and the dump restores into a database that works",
                 "[source]") {
  const std::string owner = "owner_" + source.name();
  source.sql("CREATE ROLE " + owner + " LOGIN; ALTER DATABASE " + source.name() + " OWNER TO " + owner);
  start_with("SET ROLE " + owner + "; CREATE TABLE note (n int); INSERT INTO note VALUES (1)");
  const std::string dump = output_of({.words = {postgres_program("pg_dump"), source.url(owner)}});
  const ScratchDatabase clone(PostgresServer::shared());
  clone.sql(dump);
  clone.sql("UPDATE note SET n = 2; CREATE TABLE later (n int); UPDATE later SET n = 1; ALTER TABLE note ADD m int");

  Tree cleaner;
  cleaner.add_origin("hq", clone.url());
  cleaner.save();
  cleaner.run({"teardown", "hq"});
  CHECK(clone.sql("SELECT to_regnamespace('fanlog') IS NULL, count(*) FROM pg_publication") == "t|0");
  source.sql("UPDATE note SET n = 3");
  require_copies_equal();
}

TEST_CASE_METHOD(SmallTree, "an excluded table is not published, given an identity or decoded", "[source]") {
  tree.node("hq").settings = R"(exclude = ["public.junk*"])";
  source.sql("CREATE TABLE kept (n int); CREATE TABLE junk (n int); CREATE SCHEMA whole; CREATE TABLE whole.w (n int)");
  tree.save();
  CHECK_THAT(tree.run({"check"}), Contains("SET UNLOGGED") && Contains("public.kept") && !Contains("whole.w"));
  start_with("");
  source.sql(R"(
    CREATE TABLE junk_too (n int); CREATE TABLE later (n int); INSERT INTO later VALUES (1); UPDATE later SET n = 2;
    CREATE SCHEMA fresh; CREATE TABLE fresh.f (n int); ALTER TABLE fresh.f SET UNLOGGED; ALTER TABLE junk_too SET UNLOGGED;
    INSERT INTO junk VALUES (7))");
  CHECK(published(source) == "kept later w");
  CHECK(identity_of(source, "junk") + identity_of(source, "kept") == "df");

  // The open transaction's row is not published, so the table must not be loaded before that has ended.
  Session writer(source);
  writer.sql("BEGIN; INSERT INTO junk VALUES (8)");
  tree.node("hq").settings = R"(exclude = ["public.kept"])";
  tree.activate();
  eventually(
      [&] {
        return contains(tree.call({"status", "--json"}).said(), "quiet moment to publish public.junk");
      },
      "the warning");
  writer.sql("COMMIT");
  tree.wait();
  source.sql("UPDATE junk SET n = n + 1");
  tree.wait();
  CHECK(on_targets("SELECT sum(n) FROM junk") == "17");
  eventually([&] { return published(source) == "junk later w" && identity_of(source, "kept") == "d"; }, "the release");

  source.sql(
      "ALTER PUBLICATION fanlog_hq DROP TABLE later; UPDATE later SET n = 3; ALTER PUBLICATION fanlog_hq ADD TABLE "
      "later");
  tree.wait();
  CHECK(on_targets("SELECT n FROM later") == "3");
}

TEST_CASE_METHOD(SmallTree, "a publication of all tables is narrowed with no gap and no load", "[source]") {
  source.sql(R"(
    CREATE TABLE kept (id int PRIMARY KEY); CREATE TABLE junk (n int); INSERT INTO kept VALUES (0);
    CREATE PUBLICATION fanlog_hq FOR ALL TABLES)");
  start_with("");
  const std::string loaded = row_versions(pg, "kept");
  Session older(source);
  older.sql("BEGIN; INSERT INTO kept VALUES (-1)");
  tree.node("hq").settings = R"(exclude = ["public.junk"])";
  tree.activate();
  eventually([&] { return source.sql("SELECT count(*) FROM pg_description WHERE description ~ '\"ready\"'") == "1"; },
             "the next publication");
  Session writer(source);
  writer.sql("BEGIN; INSERT INTO kept VALUES (1)");
  CHECK(published(source) == "junk kept");
  older.sql("COMMIT");
  eventually([&] { return published(source) == "kept" && identity_of(source, "junk") == "d"; }, "the narrowing");
  // This has the server decode with the new publication before it comes to the open transaction's first row.
  source.sql("CREATE TABLE other (id int PRIMARY KEY); GRANT SELECT ON kept TO PUBLIC");
  writer.sql("INSERT INTO kept VALUES (2); COMMIT");
  tree.stop("hq");
  source.sql("INSERT INTO kept VALUES (3)");
  tree.start();
  tree.wait();
  CHECK(on_targets("SELECT count(*) FROM kept") == "5");
  CHECK(row_versions(pg, "kept", "id = 0") == loaded);
}

TEST_CASE_METHOD(SmallTree, "a rule does not make a table FULL beside a publication that would then refuse updates",
                 "[source]") {
  set_sink_rules("[sink.SINK.table.\"public.sale\"]\nwhere = \"store = 7\"");
  source.sql(R"(
    CREATE TABLE sale (id int PRIMARY KEY, store int, card text); INSERT INTO sale VALUES (1, 7), (2, 8);
    CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (1))");
  const std::string publish = "CREATE PUBLICATION bi FOR TABLE sale (id, store)";
  SECTION("it was there first") {
    source.sql(publish);
    tree.start();
    CHECK_THAT(tree.call({"check"}).said(), Contains("public.sale") && Contains("publication bi"));
  }
  SECTION("it comes later") {
    start_with("");
    source.sql(publish);
  }
  source.sql("UPDATE sale SET store = 7");
  eventually(
      [&] {
        return contains(tree.call({"status", "--json"}).said(), "publication bi");
      },
      "status to name the publication");
  eventually([&] { return pg.sql("SELECT to_regclass('other')") == "other" && pg.sql("TABLE other") == "1"; },
             "other tables");
  CHECK(tree.call({"wait", "--timeout", "1s"}).status != 0);
  source.sql("DROP PUBLICATION bi");
  tree.wait();
  CHECK(on_targets("SELECT count(*) FROM sale") == "2");
}

TEST_CASE_METHOD(SmallTree, "new schemas and moved tables take updates at once, and wait for nobody", "[source]") {
  tree.node("hq").settings = R"(exclude = ["old.*"])";
  start_with(R"(
    CREATE SCHEMA old; CREATE TABLE old.tree (k int) PARTITION BY LIST (k); CREATE TABLE old.leaf PARTITION OF old.tree DEFAULT)");
  source.sql("INSERT INTO old.tree VALUES (1)");
  tree.wait();
  source.sql("ALTER TABLE old.tree SET SCHEMA public; UPDATE tree SET k = 1");
  // The partition is excluded by its own name until it has moved too.
  source.sql("CREATE SCHEMA side; ALTER TABLE old.leaf SET SCHEMA side");
  tree.wait();
  source.sql("INSERT INTO tree VALUES (2)");
  tree.wait();
  CHECK(pg.sql("SELECT sum(k) FROM tree") == "3");
  Session first(source);
  first.sql("BEGIN; CREATE SCHEMA one");
  source.sql("CREATE SCHEMA two; CREATE TABLE two.t (n int); INSERT INTO two.t VALUES (1); UPDATE two.t SET n = 2");
  first.sql("COMMIT");
  tree.wait();
  source.sql("UPDATE two.t SET n = n + 1");
  tree.wait();
  CHECK(pg.sql("TABLE two.t") == "3");

  const std::string stranger = "stranger_" + source.name();
  source.sql("CREATE ROLE " + stranger + "; GRANT CREATE ON DATABASE " + source.name() + " TO " + stranger +
             "; SET ROLE " + stranger + R"(;
    CREATE PUBLICATION fanlog_fake;
    COMMENT ON PUBLICATION fanlog_fake IS '{"events": true, "schemas": true, "tables": ["%"], "exclude": []}';
    RESET ROLE; CREATE TABLE secret (id int PRIMARY KEY))");
  CHECK(source.sql("SELECT count(*) FROM pg_publication_tables WHERE pubname = 'fanlog_fake'") == "0");
}

TEST_CASE_METHOD(SmallTree, "partitions that are chosen through their parent are published by name", "[source]") {
  tree.node("hq").settings = R"(tables = ["public.*"])";
  start_with(R"(
    CREATE SCHEMA stage; CREATE TABLE stage.tree (k int) PARTITION BY LIST (k);
    CREATE TABLE stage.leaf PARTITION OF stage.tree DEFAULT)");
  source.sql("INSERT INTO stage.tree VALUES (1); ALTER TABLE stage.tree SET SCHEMA public; UPDATE tree SET k = 1");
  tree.wait();
  source.sql(R"(
    INSERT INTO tree VALUES (2); ALTER TABLE tree SET SCHEMA stage; INSERT INTO stage.tree VALUES (4);
    ALTER TABLE stage.tree SET SCHEMA public; INSERT INTO tree VALUES (8))");
  tree.wait();
  CHECK(pg.sql("SELECT sum(k) FROM tree") == "15");
}

TEST_CASE_METHOD(SmallTree, "teardown leaves FULL where another publication has come to rely on it", "[source]") {
  start_with("CREATE TABLE shared (n int); CREATE TABLE own (n int)");
  source.sql("CREATE PUBLICATION theirs FOR TABLE shared");
  tree.stop("hq");
  tree.run({"teardown", "hq"});
  CHECK(identity_of(source, "shared") + identity_of(source, "own") == "fd");
}

TEST_CASE_METHOD(SmallTree, "a starting origin does not queue for a table that a long reader holds", "[source]") {
  source.sql("CREATE TABLE note (n int); INSERT INTO note VALUES (1)");
  Session reader(source);
  reader.sql("BEGIN; TABLE note");
  tree.start();
  Session watcher(source);
  eventually(
      [&] {
        REQUIRE(watcher.number("SELECT count(*) FROM pg_locks WHERE relation = 'note'::regclass AND NOT granted") == 0);
        return contains(tree.status_of("hq").error, "quiet moment to publish public.note");
      },
      "the origin to say what it waits for");
  reader.sql("COMMIT");
  require_copies_equal();
}

TEST_CASE_METHOD(SmallTree, "a load that waits for one table does not hold up an index on another", "[source]") {
  start_with("CREATE TABLE held (id int PRIMARY KEY); CREATE TABLE other (n int)");
  Session migration(source);
  migration.sql("BEGIN; LOCK held");
  tree.run({"reload", "lite", "--table", "held"});
  await_lock_waiter(source, "held");
  CHECK_NOTHROW(source.sql("SET statement_timeout = '30s'; CREATE INDEX CONCURRENTLY ON other (n)"));
  migration.sql("COMMIT");
  require_copies_equal();
}

TEST_CASE_METHOD(SmallTree, "a load that waits for a type does not hold its table", "[source]") {
  start_with(
      "CREATE TYPE pair AS (a int); CREATE TABLE item (id int PRIMARY KEY, p pair); INSERT INTO item VALUES (1, "
      "ROW(1))");
  Session migration(source);
  migration.sql("BEGIN; ALTER TYPE pair ADD ATTRIBUTE b int");
  tree.run({"reload", "lite", "--table", "item"});
  await_lock_waiter(source, "pair");
  CHECK_NOTHROW(source.sql("SET statement_timeout = '30s'; BEGIN; LOCK item; COMMIT"));
  migration.sql("COMMIT");
  require_copies_equal();
}

TEST_CASE_METHOD(SmallTree, "a GRANT settles beside steady DDL, and loads nothing", "[source]") {
  tree.node("pg").settings = "privileges = true";
  start_with(
      "CREATE TABLE note (id int PRIMARY KEY); INSERT INTO note VALUES (1); ALTER TABLE note ADD flag bool DEFAULT "
      "false");
  const std::string loaded = row_versions(pg, "note");
  const Process churn({.words = {postgres_program("pgbench"), "-n", "-f", "-", "-T", "600", "-R", "20", source.url()},
                       .input = "CREATE TABLE scratch (id int PRIMARY KEY); DROP TABLE scratch;"});
  source.sql("VACUUM FULL note; GRANT SELECT ON note TO PUBLIC");
  tree.wait();
  CHECK(churn.running());
  CHECK(pg.sql("SELECT has_table_privilege('public', 'note', 'select')") == "t");
  CHECK(row_versions(pg, "note") == loaded);
}

TEST_CASE("a new password in the password file needs no restart", "[source]") {
  PostgresServer sources;
  SmallTree small(sources);
  const std::filesystem::path passfile = small.tree.folder() / "pgpass";
  const auto set_password = [&](const std::string& password) {
    small.source.sql("ALTER ROLE keyed PASSWORD '" + password + "'");
    put_contents(passfile, "*:*:*:keyed:" + password + "\n");
    std::filesystem::permissions(passfile, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  };
  small.source.sql("CREATE ROLE keyed LOGIN SUPERUSER");
  set_password("first");
  const std::filesystem::path rules = small.source.sql("SHOW hba_file");
  put_contents(rules, "host all keyed 127.0.0.1/32 scram-sha-256\n" + contents_of(rules));
  sources.restart();
  small.tree.add_origin("hq", small.source.url("keyed") + "?passfile=" + passfile.string());
  small.start_with("CREATE TABLE note (n int)");
  set_password("second");
  sources.restart();
  small.source.sql("INSERT INTO note VALUES (1)");
  REQUIRE_NOTHROW(small.require_copies_equal());
}

TEST_CASE_METHOD(SmallTree, "pg_repack's work tables reach no sink", "[source][slow][sample]") {
  const std::filesystem::path feed = tree.folder() / "feed";
  tree.add_sink("lines", "hub", "jsonl:" + feed.string()).settings =
      "[sink.lines.table.\"public.sale\"]\nexclude_columns = [\"card\"]";
  start_with(R"(
    CREATE EXTENSION pg_repack; CREATE TABLE sale (id int PRIMARY KEY, n int, card text);
    INSERT INTO sale SELECT i, 0, 'CARD-' || i FROM generate_series(1, 100) i)");
  // pg_repack waits for this before it swaps the files, as it would for a large table's copy.
  Session holder(source);
  holder.sql("BEGIN; SELECT txid_current()");
  const Process repack({.words = {postgres_program("pg_repack"), "-h", "127.0.0.1", "-U", "postgres", "-p",
                                  std::to_string(PostgresServer::shared().port()), "-d", source.name(), "-t", "sale"}});
  eventually([&] { return source.sql("SELECT count(*) FROM pg_tables WHERE tablename ~ '^table_'") == "1"; },
             "the copy");
  source.sql("UPDATE sale SET n = 1 WHERE id < 10");
  tree.wait();
  holder.sql("COMMIT");
  REQUIRE(repack.wait().status == 0);
  source.sql("UPDATE sale SET n = 2 WHERE id = 50");
  tree.wait();
  CHECK(on_targets("SELECT sum(n) FROM sale") == "11");
  std::string lines;
  for (const auto& file : std::filesystem::directory_iterator(feed)) lines += contents_of(file.path());
  CHECK_THAT(lines, Contains("sale") && !Contains("CARD-"));
}

TEST_CASE_METHOD(SmallTree, "a table with a virtual column and no key is named, and goes on taking updates",
                 "[.][pg18]") {
  const std::string create =
      "CREATE TABLE line (n int, twice int GENERATED ALWAYS AS (n * 2)); INSERT INTO line VALUES (1)";
  source.sql("CREATE TABLE note (n int)");
  SECTION("it was there first") {
    source.sql(create);
    tree.start();
    CHECK_THAT(tree.call({"check"}).said(), Contains("public.line") && Contains("virtual"));
  }
  SECTION("it comes later") {
    start_with("");
    source.sql(create);
  }
  source.sql("UPDATE line SET n = 2; INSERT INTO note VALUES (1)");
  await_log(tree, "hq", "public.line cannot be replicated");
  CHECK(tree.call({"wait", "--timeout", "1s"}).status != 0);
  source.sql("UPDATE line SET n = 3; ALTER TABLE line ADD PRIMARY KEY (n)");
  tree.wait();
  CHECK(on_targets("SELECT n FROM line") + on_targets("SELECT n FROM note") == "31");
}

// pg_upgrade leaves the publication as the statement here does.
TEST_CASE_METHOD(SmallTree, "the origin mends a publication that lacks generated columns", "[.][pg18]") {
  start_with("CREATE TABLE line (n int, twice int GENERATED ALWAYS AS (n * 2) STORED); INSERT INTO line VALUES (1)");
  tree.stop("hq");
  source.sql("ALTER PUBLICATION fanlog_hq SET (publish_generated_columns = none)");
  CHECK_THROWS(source.sql("UPDATE line SET n = 2"));
  tree.start();
  tree.wait();
  source.sql("UPDATE line SET n = 2");
  REQUIRE_NOTHROW(require_copies_equal());
}

}  // namespace
}  // namespace fanlog::test
