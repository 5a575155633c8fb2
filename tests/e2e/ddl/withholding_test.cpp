// A PostgreSQL target whose role may not set session_replication_role, as on hosted services.
#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

// Tables are applied in the order of their creation, which here is the wrong one for inserts.
constexpr const char* kShop = R"(
  CREATE TABLE line (id int PRIMARY KEY, sale int, place int UNIQUE DEFERRABLE, stamps int DEFAULT 0);
  CREATE TABLE sale (id int PRIMARY KEY) PARTITION BY RANGE (id);
  CREATE TABLE all_sales PARTITION OF sale DEFAULT;
  ALTER TABLE line ADD FOREIGN KEY (sale) REFERENCES sale ON DELETE CASCADE ON UPDATE CASCADE;
  CREATE TABLE journal (entry text);
  CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.stamps := NEW.stamps + 1; RETURN NEW; END $$;
  CREATE FUNCTION enter() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN INSERT INTO public.journal VALUES (TG_OP); RETURN NULL; END $$;
  CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON line FOR EACH ROW EXECUTE FUNCTION stamp();
  CREATE TRIGGER enter AFTER INSERT OR DELETE ON sale FOR EACH ROW EXECUTE FUNCTION enter();
  INSERT INTO sale VALUES (1), (2);
  INSERT INTO line VALUES (1, 1, 1), (2, 1, 2), (3, 2, 3);)";

constexpr const char* kActors = R"(
  SELECT (SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND conparentid = 0),
         (SELECT count(*) FROM pg_trigger WHERE NOT tgisinternal AND tgparentid = 0))";

struct Hosted : SmallTree {
  Hosted() {
    pg.sql("CREATE ROLE " + writer + " LOGIN; ALTER DATABASE " + pg.name() + " OWNER TO " + writer);
    tree.add_sink("pg", "hub", pg.url(writer));
    tree.remove("lite");
  }

  void write_and_compare() {
    source.sql(R"(
      BEGIN;
      INSERT INTO sale SELECT generate_series(10, 40);
      INSERT INTO line SELECT g, g, g FROM generate_series(10, 40) g;
      COMMIT;
      UPDATE line SET place = 3 - place WHERE id < 3;
      UPDATE sale SET id = -2 WHERE id = 2;
      BEGIN;
      UPDATE line SET place = 3 - place WHERE id < 3;
      ALTER TABLE journal ADD seen bool;
      ALTER TABLE line ADD note text;
      COMMIT;
      DELETE FROM sale WHERE id > 20)");
    tree.wait();
    for (const char* table : {"line", "sale", "journal"}) {
      const std::string rows = std::string("SELECT t::text FROM ") + table + " t ORDER BY 1";
      CHECK(pg.sql(rows) == source.sql(rows));
    }
    CHECK(tree.call({"status"}).status == 0);
  }

  void restart_after(const std::string& sql) {
    tree.stop("pg");
    pg.sql(sql);
    tree.launch("pg");
  }

  std::string writer = "hosted_" + pg.name();
};

TEST_CASE_METHOD(Hosted, "foreign keys and triggers are withheld from a hosted target until its teardown",
                 "[security]") {
  start_with(kShop);
  CHECK_THAT(tree.run({"check"}), Contains("may not set session_replication_role"));
  // The script works for an administrator who has no such right to give.
  pg.sql("SET ROLE " + writer + ";\n" + tree.run({"check", "--sql", "pg"}));
  write_and_compare();
  tree.run({"reload", "pg"});
  tree.wait();
  CHECK(pg.sql(kActors) == "0|0");
  tree.stop("pg");
  tree.run({"teardown", "pg"});
  require_equal(source, pg);
}

TEST_CASE_METHOD(Hosted, "foreign keys and triggers come and go with the right to keep them quiet", "[security]") {
  start_with(kShop);
  restart_after("ALTER ROLE " + writer + " SET session_replication_role = replica");
  eventually([&] { return pg.sql(kActors) == "1|2"; }, "the objects to come");
  tree.wait();
  require_equal(source, pg);
  restart_after("ALTER ROLE " + writer + " RESET session_replication_role");
  write_and_compare();
  CHECK(pg.sql(kActors) == "0|0");
}

TEST_CASE_METHOD(Hosted, "a promoted sink gets what was withheld before it takes writes", "[security]") {
  tree.node("pg").place += "address = \"127.0.0.1:" + std::to_string(free_port()) + "\"\n";
  start_with(kShop);
  pg.sql("ALTER ROLE " + writer + " SUPERUSER");
  tree.run({"promote", "pg"});
  CHECK(pg.sql(kActors) == "1|2");
  pg.sql("DELETE FROM sale WHERE id = 1");
  tree.wait();
  CHECK(source.sql("SELECT id FROM line") == "3");
  require_equal(pg, source);
}

TEST_CASE_METHOD(Hosted, "adoption takes the source's triggers off a hosted target, and names the target's own",
                 "[security]") {
  source.sql(kShop);
  pg.sql("SET ROLE " + writer + ";" + kShop +
         "CREATE TRIGGER own BEFORE INSERT ON line FOR EACH ROW EXECUTE FUNCTION stamp()");
  tree.start();
  tree.await_state("pg", "halted");
  const Process adoption(tree.command({"adopt", "pg"}));
  CHECK_THAT(tree.await_error("pg", "would act"), Contains(R"(DROP TRIGGER "own" ON "public"."line")"));
  pg.sql("DROP TRIGGER own ON line");
  tree.await_state("pg", "streaming");
  write_and_compare();
  CHECK(pg.sql(kActors) == "0|0");
}

}  // namespace
}  // namespace fanlog::test
