// Extensions from Debian's packages, and what `check` and status say of the things that a target does not get.
#include <catch2/catch.hpp>
#include <cstdlib>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

// The packages are for Debian's PostgreSQL, and PG_BIN may name another.
bool is_available(const Database& database, const std::string& extension) {
  if (database.sql("SELECT count(*) FROM pg_available_extensions WHERE name = '" + extension + "'") == "1") return true;
  REQUIRE(std::getenv("PG_BIN") != nullptr);
  WARN("this PostgreSQL lacks " << extension);
  return false;
}

constexpr const char* kOwnSrid = R"(
    INSERT INTO spatial_ref_sys (srid, auth_name, auth_srid, proj4text)
    VALUES (950001, 'ours', 1, '+proj=tmerc +lat_0=50 +lon_0=8 +ellps=WGS84 +units=m');)";

TEST_CASE("check lists what targets will not get, and status what one could not build") {
  SmallTree small;
  small.source.sql(R"(
      CREATE TABLE shelf (id int PRIMARY KEY); CREATE TABLE jar (shelf int REFERENCES shelf);
      CREATE UNLOGGED TABLE scratch (n int); CREATE VIEW notes AS TABLE scratch; CREATE VIEW jars AS TABLE jar;
      SELECT lo_create(4711); CREATE OPERATOR FAMILY spread USING hash;
      SET session_replication_role = replica; INSERT INTO jar VALUES (1))");
  small.tree.save();
  CHECK_THAT(small.tree.run({"check"}), Contains("will not get unlogged tables: public.scratch\n") &&
                                            Contains("unlogged tables: public.notes\n") &&
                                            Contains("large objects: 1 in all\n") &&
                                            Contains("superuser: public.spread USING hash\n") && !Contains("jar"));
  small.tree.start();
  small.tree.wait();
  const auto is_warned = [&] { return contains(small.tree.call({"status", "--json"}).out, "jar_shelf_fkey"); };
  eventually(is_warned, "the warning");

  small.tree.stop("pg");
  small.source.sql("INSERT INTO shelf VALUES (1)");
  small.tree.launch("pg");
  small.tree.wait();
  eventually(is_warned, "the warning after a restart");

  small.tree.stop("pg");
  small.pg.sql("ALTER TABLE jar VALIDATE CONSTRAINT jar_shelf_fkey");
  small.tree.launch("pg");
  small.tree.wait();
  eventually([&] { return !is_warned(); }, "the warning to go");
}

TEST_CASE_METHOD(SmallTree, "a refresh that writes to a table does not stand on the target", "[source]") {
  start_with(R"(
    CREATE TABLE trail (n int);
    CREATE FUNCTION leave_trail() RETURNS int LANGUAGE sql AS 'INSERT INTO public.trail VALUES (1) RETURNING n')");
  source.sql("CREATE MATERIALIZED VIEW noisy AS SELECT leave_trail()");
  tree.wait();
  CHECK(on_targets("SELECT count(*) FROM trail") == "1");
  eventually([&] { return contains(tree.call({"status", "--json"}).said(), "writes to a table"); }, "the warning");
}

TEST_CASE("PostGIS: users' reference systems arrive before the rows that need them", "[slow]") {
  SmallTree small;
  if (!is_available(small.source, "postgis")) return;
  small.start_with("CREATE TABLE first (id int PRIMARY KEY)");
  small.source.sql(std::string("BEGIN; CREATE EXTENSION postgis;") + kOwnSrid + R"(
      INSERT INTO spatial_ref_sys (srid, proj4text) VALUES (950002, '+proj=longlat +a=3396190 +b=3376200');
      CREATE TABLE site (id int PRIMARY KEY, at geometry(Point, 950001), on_mars geography(Point, 950002),
                         world geometry GENERATED ALWAYS AS (ST_Transform(at, 4326)) STORED);
      CREATE INDEX ON site USING gist (at);
      INSERT INTO site SELECT n, ST_SetSRID(ST_Point(n, n), 950001) FROM generate_series(1, 20) n;
      CREATE VIEW places AS SELECT id, world FROM site;
      COMMIT)");
  small.require_copies_equal();
  small.source.sql(R"(
      INSERT INTO spatial_ref_sys (srid, proj4text) VALUES (950003, '+proj=longlat +a=1737400 +b=1737400');
      ALTER TABLE site ADD on_the_moon geography(Point, 950003))");
  small.require_copies_equal();

  ScratchDatabase late(target_server());
  small.tree.add_sink("late", "hub", late.url());
  small.tree.activate();
  small.tree.start();
  small.tree.wait();
  require_equal(small.source, late);
  small.tree.stop("late");
}

TEST_CASE("PostGIS: a target's own reference systems are not overwritten", "[slow]") {
  SmallTree small;
  if (!is_available(small.source, "postgis")) return;
  small.pg.sql(std::string("CREATE EXTENSION postgis;") + kOwnSrid);
  small.start_with("CREATE EXTENSION postgis; CREATE TABLE site (id int PRIMARY KEY)");
  small.source.sql("INSERT INTO spatial_ref_sys (srid) VALUES (950002); INSERT INTO site VALUES (1)");
  small.tree.wait();
  CHECK(small.pg.sql("TABLE site; SELECT srid FROM spatial_ref_sys WHERE srid > 950000") == "1\n950001");
  eventually(
      [&] {
        return contains(small.tree.call({"status", "--json"}).out, "users of the target have added rows");
      },
      "the warning");

  small.tree.run({"reload", "pg", "--table", "public.spatial_ref_sys"});
  small.require_copies_equal();
}

TEST_CASE("pg_partman: its configuration and its maintenance arrive", "[slow]") {
  SmallTree small;
  if (!is_available(small.source, "pg_partman")) return;
  small.start_with(
      "CREATE TABLE reading (id bigint PRIMARY KEY, value int) PARTITION BY RANGE (id); CREATE TABLE other ()");
  small.source.sql(R"(
      CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman;
      SELECT partman.create_parent('public.reading', 'id', 'native', '100', p_premake => 2);
      INSERT INTO reading SELECT n, n FROM generate_series(1, 450) n;
      CALL partman.partition_data_proc('public.reading', p_wait => 0);
      UPDATE partman.part_config SET retention = '200', retention_keep_table = false;
      SELECT partman.run_maintenance();
      INSERT INTO reading VALUES (550, 0))");
  small.require_copies_equal();
  CHECK(small.pg.sql("SELECT retention, to_regclass('reading_p0') IS NULL FROM partman.part_config") == "200|t");
}

}  // namespace
}  // namespace fanlog::test
