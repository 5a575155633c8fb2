#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"
#include "tests/harness/temp_dir.h"

namespace fanlog::test {
namespace {

// Each COPY into `big` takes a number, and waits until that many are admitted.
constexpr const char* kTurnstile = R"(
  CREATE SCHEMA turnstile;
  CREATE SEQUENCE turnstile.ticket;
  CREATE TABLE turnstile.admitted AS SELECT 0 AS copies;
  CREATE FUNCTION turnstile.pass() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE ticket int := nextval('turnstile.ticket');
    BEGIN
      WHILE ticket > (SELECT copies FROM turnstile.admitted) LOOP PERFORM pg_sleep(0.02); END LOOP;
      RETURN NULL;
    END $$;
  CREATE FUNCTION turnstile.install() RETURNS event_trigger LANGUAGE plpgsql AS $$
    BEGIN
      IF EXISTS (SELECT FROM pg_event_trigger_ddl_commands() WHERE object_identity = 'public.big') THEN
        CREATE TRIGGER turnstile BEFORE INSERT ON public.big EXECUTE FUNCTION turnstile.pass();
        ALTER TABLE public.big ENABLE ALWAYS TRIGGER turnstile;
      END IF;
    END $$;
  CREATE EVENT TRIGGER turnstile ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION turnstile.install();
  ALTER EVENT TRIGGER turnstile ENABLE ALWAYS)";

constexpr const char* kWaitingCopies =
    "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";

TEST_CASE_METHOD(SmallTree, "a load goes over several lanes and connections, and survives the loss of any", "[load]") {
  // Without a key on the target yet, a batch that went in twice would show as surplus rows.
  source.sql(R"(
    CREATE TABLE big (id int PRIMARY KEY, body text);
    INSERT INTO big SELECT g, repeat(md5(g::text), 30) FROM generate_series(1, 30000) g;
    CREATE TABLE later AS SELECT 1 AS id)");
  pg.sql(kTurnstile);
  tree.node("hq").environment = {"FANLOG_LOAD_PIECE_BYTES=16000000"};
  tree.start();
  tree.wait({"lite"});
  CHECK_THAT(contents_of(tree.log_of("hq")),
             Catch::Contains("loading 2 tables") && Catch::Contains("loading 1 tables"));
  source.sql("UPDATE big SET body = 'changed' WHERE id % 1000 = 0");

  Session copy(pg);
  copy.query("UPDATE turnstile.admitted SET copies = 3");
  eventually([&] { return copy.number(std::string("SELECT count(*) ") + kWaitingCopies) > 1; }, "copies side by side");
  SECTION("the sink is killed") {
    tree.kill("pg");
    tree.launch("pg");
  }
  SECTION("one connection is lost") {
    copy.query(std::string("SELECT pg_terminate_backend(min(pid)) ") + kWaitingCopies);
  }
  copy.query("UPDATE turnstile.admitted SET copies = 1000");
  tree.wait();
  copy.query("DROP SCHEMA turnstile CASCADE");
  require_copies_equal();
}

TEST_CASE_METHOD(SmallTree, "lanes whose rows are larger than their share of a queue get through", "[load]") {
  for (const char* table : {"one", "two", "three"}) {
    source.sql(fmt::format(R"(
      CREATE TABLE {} AS SELECT id, string_agg(md5(id || '.' || part), '') AS body
      FROM generate_series(1, 2) id, generate_series(1, 90000) part GROUP BY id)",
                           table));
  }
  tree.node("hq").environment = {"FANLOG_LOAD_PIECE_BYTES=1000000"};
  tree.node("pg").settings = "max_queue = '4MiB'";
  tree.node("hub").settings = "when_full = 'block'";
  tree.start();
  require_copies_equal();
}

}  // namespace
}  // namespace fanlog::test
