// What audits, repairs and adoption need of every kind of target.

#include <catch2/catch.hpp>

#include "origin/postgres/catalog/capture.h"
#include "origin/postgres/catalog/publication.h"
#include "sink/postgres/write/lossy_casts.h"
#include "sink/sqlite/sqlite_target.h"
#include "tests/targets/rig.h"

namespace fanlog::test {
namespace {

using Rows = std::vector<Cells>;

std::unique_ptr<RowScan> open_scan(Rig& rig, const std::string& table = "t") {
  return rig.target().open_scan(rig.view(table), [] { return false; });
}

Rows rows_of(const std::unique_ptr<RowScan>& scan) {
  Rows rows;
  scan->run([&](const std::vector<Cell>& cells) {
    Cells& row = rows.emplace_back();
    for (const Cell& cell : cells) row.emplace_back(cell.is_null() ? kNull : cell.bytes);
  });
  std::sort(rows.begin(), rows.end());
  return rows;
}

Rows copy_from_source(Rig& rig, const std::string& table = "t") {
  Rows rows = rig.source_query("select * from only " + table);
  Script script;
  for (const Cells& row : rows) script.insert(row);
  rig.apply(script, table);
  return rows;
}

TEST_CASE("a scan gives the source's text of the table's own rows", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.create(R"(
    create table t (id int8, flag bool, bytes bytea, note text, pad char(4), sum numeric, at timestamptz, list int[]);
    create table child () inherits (t);
    create table bare ();
    insert into t values (-9223372036854775808, true, '\x00ff', E'a\t\\N\n', 'ab', 1.10, '2031-01-01 03:00+02', '{1,NULL}'),
                         (1, false, '', '', '', 'NaN', 'infinity', '{}');
    insert into t (id) select generate_series(2, 500);
    insert into child (id) values (7);
    insert into bare default values)");
  if (kind == Kind::Mysql) rig.source_query("update t set at = '9999-12-31 23:59:59.999999Z' where at = 'infinity'");
  copy_from_source(rig, "child");
  for (const std::string table : {"t", "bare"}) {
    const Rows rows = copy_from_source(rig, table);
    CHECK(rows_of(open_scan(rig, table)) == rows);
  }
}

TEST_CASE("a scan gives floats that parse to the source's", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.create(R"(
    create table t (id int primary key, narrow real, wide float8);
    select setseed(0.5);
    insert into t select n, x, x from (select n, (0.1 + random()) * 10.0 ^ (n % 80 - 42) from generate_series(1, 8000) n) v(n, x);
    insert into t select -n, x::real, x::float8
    from unnest('{NaN,Infinity,-Infinity,-0,0,3.4028235e38,1.5e-45,33554448,9e9}'::text[]) with ordinality v(x, n))");
  if (kind == Kind::Mysql) rig.source_query("delete from t where wide::text in ('NaN', 'Infinity', '-Infinity', '-0')");
  const auto parsed = [](Rows rows) {
    for (Cells& row : rows) {
      for (std::string& text : row) text = fmt::format("{}", std::stod(text));
    }
    return rows;
  };
  const Rows rows = copy_from_source(rig);
  CHECK(parsed(rows_of(open_scan(rig))) == parsed(rows));
}

TEST_CASE("a scan sees the moment of its opening, and holds nothing up", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.create("create table t (id int primary key, v text)");
  rig.apply(Script().insert({"1", "a"}).insert({"2", "b"}));
  const Rows before{{"1", "a"}, {"2", "b"}};
  const auto scan = open_scan(rig);
  auto scan_before_ddl = open_scan(rig);
  rig.apply(Script().update({"1", "z"}).remove({"2", kSame}).insert({"3", "c"}));
  CHECK(rows_of(std::exchange(scan_before_ddl, nullptr)) == before);
  rig.create("alter table t add w int");
  rig.close();
  rig.target();
  if (kind == Kind::Mysql && !is_mariadb()) {
    // MySQL keeps an older snapshot from a table even after an instant ALTER, so the scan has to give up.
    CHECK_THROWS_AS(rows_of(scan), Unavailable);
  } else {
    CHECK(rows_of(scan) == before);
  }

  rig.query("alter table t drop v");
  CHECK_THROWS_WITH(rows_of(open_scan(rig)), Catch::Contains("public.t"));
}

TEST_CASE("a scan does not take a table that was truncated since for an empty one") {
  Rig rig(Kind::Postgres);
  rig.create("create table t (id int)");
  rig.apply(Script().insert({"1"}));
  const auto scan = open_scan(rig);
  rig.query("truncate t");
  CHECK_THROWS_AS(rows_of(scan), Unavailable);
}

TEST_CASE("whatever is put into a SQLite cell differs, and a delete of the scanned row finds it") {
  Rig rig(Kind::Sqlite);
  const std::string key = GENERATE("", ", primary key (i, s)");
  rig.create("create table t (i int, b bool, r real, d float8, s text, x bytea" + key + ")");
  const Cells good{"1", "t", "0.1", "1", "a", "\\x61"};
  for (const std::string tampering :
       {"i = 'one'", "i = 1.5", "i = x'31'", "i = NULL", "b = 2", "b = 't'", "r = 0.10000000001", "r = -1e300",
        "r = '0.1'", "d = 1", "d = -1", "d = x''", "s = x'61'", "s = char(0) || 'ta'", "s = CAST(x'ff' AS TEXT)",
        "x = 'a'", "x = '\\x61'", "x = 7", "x = 9e999"}) {
    CAPTURE(key, tampering);
    rig.apply(Script().truncate().insert(good));
    rig.query("update t set " + tampering);
    const Rows found = rows_of(open_scan(rig));
    REQUIRE(found.size() == 1);
    CHECK(found[0] != good);
    CHECK(rig.apply(Script().remove(found[0]).insert(good)).total() == 0);
    CHECK(rows_of(open_scan(rig)) == Rows{good});
  }
}

TEST_CASE("deletes of scanned rows remove just those", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.create("create table t (n numeric, d float8, j json, p point)");
  rig.query(
      R"(insert into t values ('1.0', 0.5, '{ }', '(1,2)'), ('1.00', 0.5, '{}', null), ('1.00', 0.5, '{}', null))");
  Rows rows = rows_of(open_scan(rig));
  while (!rows.empty()) {
    CHECK(rig.apply(Script().remove(rows.back())).total() == 0);
    rows.pop_back();
    CHECK(rows_of(open_scan(rig)) == rows);
  }
}

constexpr const char* kShop = R"(
  create type mood as enum ('calm', 'cross');
  create domain price as numeric(8, 2) check (value >= 0);
  create table customer (id int generated always as identity primary key, name text not null unique, mood mood);
  create table sale (id serial primary key, customer int references customer, total price default 0 check (total < 100),
                     twice numeric generated always as (total * 2) stored);
  create index by_customer on sale (customer);
  create index on sale (total desc) where total > 5;
  create table log (day int, note text) partition by range (day);
  create table log_early partition of log for values from (0) to (10);
  create index on log (day);
  create function touch() returns trigger language plpgsql as 'begin return new; end';
  create trigger touched before update on sale for each row execute function touch();
  create view big as select * from sale where total > 50;
  insert into customer (name, mood) values ('Ada', 'calm');
  insert into sale (customer, total) values (1, 9.5);
  insert into log values (1, 'open');)";

std::set<TableId> adopt(Rig& rig, const std::string& sink = "till") {
  const auto target = rig.open(sink);
  target->begin();
  std::set<TableId> to_load = target->reshape(rig.shape(), {.may_overwrite = true});
  target->commit();
  return to_load;
}

TEST_CASE("adoption takes a restored database as it is, and creates what it lacks") {
  Rig rig(Kind::Postgres);
  rig.query(kShop);
  // A dump of a source brings what an origin has put there.
  if (GENERATE(false, true)) {
    pg::Connection target(rig.database().url());
    pg_source::catalog::install(target);
    pg_source::catalog::Publication publication("fanlog_hq");
    publication.create(target);
    publication.choose(target, {}, true);
    REQUIRE(publication.fill(target).empty());
  }
  const std::string objects = R"(
    select relname::text, oid, relfilenode from pg_class
    where relnamespace = 'public'::regnamespace and relkind <> 'S' and relname !~ '^late'
    union all select conname, oid, 0 from pg_constraint
    where connamespace = 'public'::regnamespace and conname !~ '^late'
    union all select tgname, oid, 0 from pg_trigger)";
  const Rows before = rig.query(objects);
  rig.define(std::string(kShop) + "create table late (id int primary key)");
  CHECK(adopt(rig).empty());
  CHECK(rig.query(objects) == before);
  CHECK(rig.rows("late").empty());
  CHECK(rig.apply(Script().update({"1", "1", "2.00"}), "sale").total() == 0);
  CHECK(rig.rows("sale") == Rows{{"1", "1", "2.00", "4.00"}});
  CHECK(rig.rows("log") == Rows{{"1", "open"}});
}

TEST_CASE("adoption asks for a load of a table that lacks a column, and bears with a missing parent") {
  Rig rig(Kind::Postgres);
  rig.query(
      "create table t (id int primary key); create table child (id int primary key, parent int);"
      "insert into t values (1); insert into child values (1, 1)");
  rig.define(
      "create table t (id int primary key, v text not null); create table parent (id int primary key);"
      "create table child (id int primary key, parent int references parent)");
  CHECK(adopt(rig) == std::set{rig.view().id()});
  CHECK(rig.rows("child") == Rows{{"1", "1"}});
}

TEST_CASE("adoption takes the SQLite file that a sink left as it is") {
  Rig rig(Kind::Sqlite);
  rig.create(kShop);
  copy_from_source(rig, "customer");
  rig.create("alter table customer add rank int default 3; alter table customer rename name to called");
  rig.close();
  teardown_sqlite_target(rig.options());
  const std::string objects =
      "select rowid, name, rootpage from sqlite_schema where rootpage > 0 and tbl_name not glob '_fanlog*' and "
      "tbl_name <> 'late'";
  const Rows before = rig.query(objects);
  rig.define("create table late (id int primary key)");
  const std::string sink = GENERATE("till", "successor");
  CHECK(adopt(rig, sink).empty());
  CHECK(adopt(rig, sink).empty());
  CHECK(rig.query(objects) == before);
  CHECK(rig.rows("customer") == Rows{{"1", "Ada", "calm", "3"}});
  CHECK(rig.rows("late").empty());
}

TEST_CASE("a column that would round the source's values is refused by name") {
  Rig rig(Kind::Postgres);
  rig.create("create table t (id int primary key, total numeric(8, 2))");
  rig.query("alter table t alter total type numeric(8, 1)");
  CHECK_THROWS_WITH(rig.apply(Script().insert({"1", "1.25"})), Catch::Contains("\"total\" TYPE numeric(8,2)"));

  CHECK(pg::is_lossy_cast("numeric", "numeric(30,10)"));
  CHECK(pg::is_lossy_cast("double precision[]", "real[]"));
  CHECK(pg::is_lossy_cast("bigint", "double precision"));
  CHECK(pg::is_lossy_cast("timestamp with time zone", "timestamp(3) with time zone"));
  CHECK(pg::is_lossy_cast("timestamp without time zone", "date"));
  CHECK(pg::is_lossy_cast("text", "character(8)"));
  CHECK_FALSE(pg::is_lossy_cast("numeric(8,2)", "numeric(12,2)"));
  CHECK_FALSE(pg::is_lossy_cast("time(3) without time zone", "time without time zone"));
  CHECK_FALSE(pg::is_lossy_cast("integer", "bigint"));
}

}  // namespace
}  // namespace fanlog::test
