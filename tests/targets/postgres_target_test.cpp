#include "sink/postgres/postgres_target.h"

#include <catch2/catch.hpp>
#include <future>

#include "sink/postgres/admin.h"
#include "sink/target/side_writer.h"
#include "tests/harness/poll.h"
#include "tests/targets/rig.h"

namespace fanlog::test {
namespace {

using Rows = std::vector<Cells>;

// Batches this small go as single statements, and batches this large as arrays.
constexpr size_t kFew = 1;
constexpr size_t kMany = 20;

// Applies `script` in batches of `size`, and returns the drift.
uint64_t apply_in_batches(Rig& rig, const Script& script, size_t size, const std::string& table) {
  uint64_t drift = 0;
  rig.transaction([&](DatabaseTarget& target) {
    for (auto rest = script.changes(); !rest.empty(); rest = rest.subspan(std::min(size, rest.size()))) {
      drift += target.apply(rig.view(table), rest.first(std::min(size, rest.size()))).total();
    }
  });
  return drift;
}

// Inserts `rows`, updates each to the cells of the next from `first_value` on, and deletes them, in both ways.
void check_round_trip(Rig& rig, const std::string& table, const Rows& rows, size_t first_value) {
  Script inserts;
  Script updates;
  Script deletes;
  Rows updated = rows;
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t cell = first_value; cell < rows[i].size(); ++cell) updated[i][cell] = rows[(i + 1) % rows.size()][cell];
    inserts.insert(rows[i]);
    updates.update(rows[i], updated[i]);
    deletes.remove(updated[i]);
  }
  std::sort(updated.begin(), updated.end());
  for (const size_t size : {kFew, rows.size()}) {
    CAPTURE(table, size);
    CHECK(apply_in_batches(rig, inserts, size, table) == 0);
    CHECK(rig.rows(table) == rows);
    CHECK(apply_in_batches(rig, updates, size, table) == 0);
    CHECK(rig.rows(table) == updated);
    CHECK(apply_in_batches(rig, deletes, size, table) == 0);
    CHECK(rig.rows(table).empty());
  }
}

void reload(Rig& rig, const Rows& rows, const std::string& table = "t") {
  rig.transaction([&](DatabaseTarget& target) { target.begin_load(rig.view(table)); });
  rig.load_rows(rows, table);
  rig.transaction([&](DatabaseTarget& target) {
    target.end_rows(rig.view(table));
    target.finish_load(rig.view(table));
  });
}

constexpr const char* kTypes = R"(
  create schema ext; create extension citext schema ext; create extension ltree schema ext;
  create type mood as enum ('a,b', 'NULL', '"'); create type pair as (n int, s varchar(5));
  create domain short as varchar(5) not null; create domain moody as mood; create domain numbers as int[];)";

TEST_CASE("values of any type arrive exactly, with a key and without") {
  Rig rig(Kind::Postgres);
  rig.create(std::string(kTypes) + R"x(
    create table t (id int primary key, "x""y" text, "a
b" char(4), bits bit(3), d short, m mood, p pair, grid int[], boxes box[], b box, pt point, j json, x xml, f float8,
      n numeric(6,2), raw bytea, shorts short[], pairs pair[], ch "char", r regclass, i interval, ns numbers);
    create table u (like t);
    insert into t select g, (array['', 'NULL', E'\\N\t\r\n\\.', '{''"}', null])[g % 5 + 1], 'a' || g, g::bit(3), g,
      (enum_range(null::mood))[g % 4], case when g % 3 > 0 then row(nullif(g % 3, 1), null)::pair end,
      '[0:1][2:2]={{1},{NULL}}', array[box(point(g, 1), point(0, 0)), null], box(point(g, 1), point(0, 0)),
      point(g, 0.1), '{"a": 1,  "a": 2}', 'a<b/>', (array['-0', 'NaN', '1e-320'])[g % 3 + 1]::float8, g / 3.0, '\x005c27',
      array['a b']::short[], array[(g, '\"')::pair], '\', 'pg_class', '-1 day +2 hours', array[g]
    from generate_series(1, 20) g)x");
  const Rows rows = rig.source_query("select * from t");
  for (const char* table : {"t", "u"}) {
    check_round_trip(rig, table, rows, 1);
    reload(rig, rows, table);
    CHECK(rig.rows(table) == rows);
  }
}

TEST_CASE("keys of any type are found, alone and leading another") {
  const std::vector<std::pair<std::string, std::string>> keys{{"ext.citext", "'K' || g"},
                                                              {"ext.ltree", "'a.b' || g"},
                                                              {"short", "g"},
                                                              {"char(4)", "g"},
                                                              {"pair", "'(' || g || ',)'"},
                                                              {"int[]", "array[g]"},
                                                              {"text collate \"POSIX\"", "g"},
                                                              {"numeric(5,2)", "g"},
                                                              {"bit(8)", "g"},
                                                              {"uuid", "md5(g::text)"},
                                                              {"int4range", "int4range(0, g)"}};
  Rig rig(Kind::Postgres);
  std::string ddl = kTypes;
  for (size_t i = 0; i < keys.size(); ++i) {
    const std::string type = keys[i].first.substr(0, keys[i].first.find(" collate"));
    ddl += fmt::format(R"(
      create table one{0} (k {1} primary key, m moody, v int); create table two{0} (like one{0}, primary key (k, m));
      insert into one{0} select ({2})::{3}, 'NULL', g from generate_series(1, 20) g;)",
                       i, keys[i].first, keys[i].second, type);
  }
  rig.create(ddl);
  for (size_t i = 0; i < keys.size(); ++i) {
    const Rows rows = rig.source_query(fmt::format("select * from one{}", i));
    check_round_trip(rig, fmt::format("one{}", i), rows, 2);
    check_round_trip(rig, fmt::format("two{}", i), rows, 2);
  }
}

TEST_CASE("a value that is too long is refused, never cut") {
  Rig rig(Kind::Postgres);
  rig.create(
      "create domain short as varchar(2); "
      "create table t (id int primary key, a varchar(2), b char(2), c bit(2), d short, e varchar(2)[], f short[])");
  for (const size_t size : {kFew, kMany}) {
    for (size_t cell = 1; cell <= 6; ++cell) {
      Script inserts;
      Script updates;
      for (size_t i = 0; i < size; ++i) {
        Cells row{std::to_string(i), "10", "10", "10", "10", "{10}", "{10}"};
        inserts.insert(row);
        row[cell] = cell < 5 ? "101" : "{101}";
        updates.update(row);
      }
      CAPTURE(size, cell);
      rig.apply(inserts);
      CHECK_THROWS_WITH(rig.apply(updates), Catch::Contains("public.t"));
    }
  }
}

TEST_CASE("keys that are spelled differently and held equal end as they would in order") {
  const auto [type, first, second] = GENERATE(table<std::string, std::string, std::string>(
      {{"numeric", "1.0", "1.00"}, {"float8", "0", "-0"}, {"ext.citext", "a", "A"}}));
  Rig rig(Kind::Postgres);
  rig.create(kTypes + fmt::format("create table t (k {} primary key, v text)", type));
  const auto padded = [](Script& script) -> Script& {
    for (size_t i = 0; i < kMany; ++i) script.insert({"5", "x"}).remove({"5", kSame});
    return script;
  };
  rig.apply(padded(Script().insert({first, "a"}).update({first, kSame}, {second, "b"})));
  CHECK(rig.rows() == Rows{{second, "b"}});
  rig.apply(padded(Script().update({first, kSame})));
  CHECK(rig.rows() == Rows{{first, "b"}});
  rig.apply(Script().update({first, kSame}, {second, kSame}));
  CHECK(rig.rows() == Rows{{second, "b"}});
  rig.apply(padded(Script().update({first, "c"}).remove({second, kSame})));
  CHECK(rig.rows().empty());
}

TEST_CASE("identity columns take the source's values, and generated columns follow") {
  Rig rig(Kind::Postgres);
  rig.create(R"(create table t (id int generated always as identity primary key, n int generated always as identity,
                                body text, twice int generated always as (2 * n) stored))");
  rig.query("alter table t add note text");
  for (const size_t size : {kFew, kMany}) {
    Script inserts;
    Script updates;
    Script moves;
    for (size_t i = 0; i < size; ++i) {
      inserts.insert({std::to_string(i), "1", "large"});
      updates.update({std::to_string(i), "2", kSame});
      moves.update({std::to_string(i), kSame, kSame}, {std::to_string(100 + i), "3", kSame});
    }
    rig.apply(Script().truncate());
    rig.apply(inserts);
    rig.query("update t set note = 'mine'");
    CHECK(rig.apply(updates).total() == 0);
    CHECK(rig.query("select distinct n, body, twice, note from t") == Rows{{"2", "large", "4", "mine"}});
    CHECK(rig.apply(moves).total() == 0);
    CHECK(rig.query("select min(id), count(*), min(twice), min(note) from t") ==
          Rows{{"100", std::to_string(size), "6", "mine"}});
  }
}

TEST_CASE("tables of 1,600 columns, of none, and of only a key") {
  Rig rig(Kind::Postgres);
  std::string columns;
  for (int i = 1; i < 1600; ++i) columns += fmt::format(", c{} int", i);
  rig.create("create table wide (id int primary key" + columns +
             "); create table loose (like wide); create table bare (); create table link (id int primary key)");
  Rows rows;
  Rows keys;
  Script patches;
  for (int i = 10; i < 20; ++i) {
    rows.emplace_back(1600, std::to_string(i));
    keys.emplace_back(1, std::to_string(i));
    Cells patch(1600, kSame);
    patch.front() = std::to_string(i);
    patch.back() = "7";
    patches.update(patch);
  }
  check_round_trip(rig, "wide", rows, 1);
  check_round_trip(rig, "loose", rows, 1);
  check_round_trip(rig, "link", keys, 1);
  check_round_trip(rig, "bare", Rows(kMany), 0);
  reload(rig, Rows(3), "bare");
  CHECK(rig.rows("bare").size() == 3);
  reload(rig, rows, "wide");
  rig.apply(patches, "wide");
  CHECK(rig.query("select count(*) from wide where c1 = id and c1599 = 7") == Rows{{"10"}});
}

TEST_CASE("a value larger than a statement's share goes by itself") {
  Rig rig(Kind::Postgres);
  rig.create("create table t (id int primary key, v text); create table u (like t)");
  Rows rows;
  for (int i = 10; i < 20; ++i) rows.push_back({std::to_string(i), std::string(i == 15 ? 1 << 20 : 1, '\\')});
  check_round_trip(rig, "t", rows, 1);
  check_round_trip(rig, "u", rows, 1);
}

TEST_CASE("children, triggers and foreign keys of a table are left alone") {
  Rig rig(Kind::Postgres);
  rig.create(R"(create table t (id int primary key, v text); create table child () inherits (t);
                create table line (id int primary key, t int references t on delete cascade))");
  rig.apply(Script().insert({"1", "child"}), "child");
  rig.apply(Script().insert({"1", "1"}), "line");
  CHECK(rig.apply(Script().insert({"1", "a"}).update({"1", "b"}).remove({"1", kSame})).total() == 0);
  rig.apply(Script().insert({"1", "a"}).truncate());
  reload(rig, {});
  CHECK(rig.rows() == Rows{{"1", "child"}});
  CHECK(rig.rows("line") == Rows{{"1", "1"}});
}

TEST_CASE("a partition takes its own column order, and a large one is truncated") {
  Rig rig(Kind::Postgres);
  rig.create(R"(create table whole (id int primary key, v text) partition by range (id);
                create table t (v text, id int not null); alter table whole attach partition t default)");
  rig.query("insert into whole select g, repeat('x', 1000) from generate_series(1, 10000) g");
  rig.apply(Script().insert({"lost", "0"}).truncate().insert({"a", "1"}));
  CHECK(rig.rows("whole") == Rows{{"1", "a"}});
  CHECK(rig.query("select pg_relation_size('t') < 100000") == Rows{{"t"}});
}

TEST_CASE("values that swap under a unique constraint are applied in order, batch after batch") {
  Rig rig(Kind::Postgres);
  rig.create("create table t (id int primary key, v text unique)");
  rig.apply(Script().insert({"1", "a"}).insert({"2", "b"}));
  Script swaps;
  for (int i = 0; i < 303; ++i) {
    const bool back = i % 2 == 1;
    swaps.update({"1", "parked"}).update({"2", back ? "b" : "a"}).update({"1", back ? "a" : "b"});
  }
  CHECK(apply_in_batches(rig, swaps, 9, "t") == 0);
  CHECK(rig.rows() == Rows{{"1", "b"}, {"2", "a"}});
}

TEST_CASE("a table with a deferrable key takes changes that pass through duplicates") {
  Rig rig(Kind::Postgres);
  rig.create("create table t (id int primary key deferrable, v text)");
  rig.apply(Script().insert({"1", "a"}).insert({"2", "b"}));
  CHECK(apply_in_batches(rig, Script().update({"1", "a"}, {"2", "a"}).update({"2", "b"}, {"3", "b"}), 1, "t") == 0);
  CHECK(rig.rows() == Rows{{"2", "a"}, {"3", "b"}});
}

TEST_CASE("keys are matched even if a user drops their index") {
  Rig rig(Kind::Postgres);
  rig.create("create table t (id int primary key, v text)");
  rig.query("alter table t drop constraint t_pkey");
  Rows rows;
  for (int i = 10; i < 30; ++i) rows.push_back({std::to_string(i), std::to_string(-i)});
  check_round_trip(rig, "t", rows, 1);
}

TEST_CASE("keys are looked up one by one although statistics say that the table is empty") {
  Rig rig(Kind::Postgres);
  rig.create(GENERATE(as<std::string>(), "create table t (a int primary key, b int, v int)",
                      "create table t (a int, b int, v int, primary key (b, a))"));
  rig.query("alter table t set (autovacuum_enabled = off); analyze t");
  const auto updates = [](int count) {
    Script script;
    for (int i = 0; i < count; ++i) script.update({std::to_string(i), "1", "1"});
    return script;
  };
  rig.apply(updates(20));
  rig.query("insert into t select g, 1, 0 from generate_series(20, 5000) g");
  rig.apply(updates(30));
  rig.close();
  eventually(
      [&] { return rig.query("select from pg_stat_user_tables where relname = 't' and n_tup_upd = 30").size() == 1; },
      "the sink's statistics");
  CHECK(rig.query("select seq_tup_read + idx_tup_fetch < 200 from pg_stat_user_tables where relname = 't'") ==
        Rows{{"t"}});
}

TEST_CASE("updates of most keys of a range read that range once, and leave the keys between alone") {
  Rig rig(Kind::Postgres);
  rig.create(GENERATE(as<std::string>(), "create table t (id int2 primary key, v text, w text)",
                      "create table t (id int8 primary key, v text, w text)"));
  rig.query("alter table t set (autovacuum_enabled = off); analyze t");
  rig.query("insert into t select g, 'old', 'old' from generate_series(-5000, 5000) g where g <> 7");
  const std::string third = GENERATE(std::string("old"), kSame);
  Script script;
  for (int id = 300; id >= -300; --id) {
    if (id % 3 != 0) script.update({std::to_string(id), "new", third});
  }
  const Drift drift = rig.apply(script);
  CHECK(drift.updates_of_no_row == 1);
  CHECK(drift.rows_not_restored == (third == kSame ? 1 : 0));
  rig.close();
  eventually([&] { return rig.query("select from pg_stat_user_tables where n_tup_upd = 399").size() == 1; },
             "the sink's statistics");
  // The search for the missing row adds a descent for each of the 400 keys.
  CHECK(rig.query("select seq_tup_read + idx_tup_fetch < 1500 and idx_scan < 500 from pg_stat_user_tables where "
                  "relname = 't'") == Rows{{"t"}});
  CHECK(rig.query("select id from t where (v = 'new') <> (abs(id) <= 300 and id % 3 <> 0) or w <> 'old'").empty());
  CHECK(rig.query("select count(*) from t") == Rows{{third == kSame ? "10000" : "10001"}});
}

TEST_CASE("a reload keeps the columns that a user added") {
  Rig rig(Kind::Postgres);
  rig.create("create table t (id int primary key, v text unique)");
  rig.apply(Script().insert({"1", "a"}).insert({"2", "b"}).insert({"3", "c"}));
  rig.query("alter table t add note text default 'new'; update t set note = id");
  reload(rig, {{"1", "b"}, {"2", "a"}, {"4", "c"}});
  CHECK(rig.rows() == Rows{{"1", "b", "1"}, {"2", "a", "2"}, {"4", "c", "new"}});
}

TEST_CASE("a load does not keep a type from being dropped") {
  Rig rig(Kind::Postgres);
  rig.create("create type mood as enum ('a'); create table t (id int primary key, m mood)");
  rig.transaction([&](DatabaseTarget& target) { target.begin_load(rig.view()); });
  rig.define("alter table t drop m; drop type mood");
  const std::set<TableId> loading{rig.view().id()};
  rig.transaction([&](DatabaseTarget& target) { CHECK(target.reshape(rig.shape(), {loading}) == loading); });
  CHECK_THROWS_WITH(rig.load_rows({{"1"}}), Catch::Contains("reload"));
  reload(rig, {{"1"}});
  CHECK(rig.rows() == Rows{{"1"}});
}

TEST_CASE("flushed commits survive a crash of the server") {
  PostgresServer server("wal_writer_delay = 10s");
  Rig rig(Kind::Postgres, server);
  rig.transaction([](DatabaseTarget& target) { target.put_record("position", "1"); });
  rig.target().flush();
  server.crash();
  CHECK_THROWS_AS(rig.target().records(), Unavailable);
  rig.close();
  server.start();
  CHECK(rig.target().records().at("position") == "1");
}

TEST_CASE("sinks open one empty database at once, and teardown removes each one's own") {
  Rig rig(Kind::Postgres);
  std::vector<std::future<std::unique_ptr<DatabaseTarget>>> others;
  for (const char* sink : {"a", "b", "c"}) {
    others.push_back(std::async(std::launch::async, [&rig, sink] { return rig.open(sink); }));
  }
  rig.create("create table t (id int primary key)");
  rig.apply(Script().insert({"1"}));
  rig.transaction([&](DatabaseTarget& target) {
    target.put_record("position", "1");
    target.begin_load(rig.view());
  });
  for (auto& other : others) CHECK(other.get()->records().empty());

  CHECK_THROWS_WITH(teardown_postgres_target(rig.options()), Catch::Contains("running"));
  for (const char* sink : {"a", "b", "c"}) teardown_postgres_target(rig.options(sink));
  CHECK(rig.target().records().size() == 1);
  rig.close();
  teardown_postgres_target(rig.options());
  CHECK(rig.query("select from pg_namespace where nspname = 'fanlog'").empty());
  CHECK(rig.rows() == Rows{{"1"}});
  CHECK_NOTHROW(teardown_postgres_target(rig.options()));
}

TEST_CASE("check names each missing right, and its remedies are enough") {
  Rig rig(Kind::Postgres);
  CHECK(check_postgres_target(rig.options()).empty());
  CHECK(rig.query("select from pg_namespace where nspname = 'fanlog'").empty());

  rig.query("create role applier login");
  const TargetOptions options{.url = rig.database().url("applier"), .sink = "till"};
  CHECK_THROWS_WITH(open_postgres_target(options), Catch::Contains("may not create"));
  try {
    open_postgres_target(options);
  } catch (const Error& refusal) {
    // Without a remedy of its own, the halted sink would suggest a reload, which is no help here.
    CHECK(refusal.remedy().find("`fanlog check --sql till`") != std::string_view::npos);
  }
  std::vector<std::string> findings = check_postgres_target(options);
  REQUIRE(findings.size() == 1);
  findings.push_back(advise_on_postgres_target(options, 0, {}).at(0));
  for (const std::string& finding : findings) rig.query(finding.substr(finding.rfind(": ") + 2));
  CHECK(check_postgres_target(options).empty());
  CHECK(advise_on_postgres_target(options, 0, {}).empty());
  CHECK(open_postgres_target(options)->records().empty());

  CHECK(check_postgres_target({.url = rig.database().url() + "_missing", .sink = "till"}).size() == 1);
}

TEST_CASE("records of a later format are refused") {
  Rig rig(Kind::Postgres);
  rig.open();
  rig.query("update fanlog.sink set format = format + 1");
  CHECK_THROWS_WITH(rig.open(), Catch::Contains("Upgrade Fanlog"));
}

TEST_CASE("slices leave a quarter of the target's connections to its applications") {
  PostgresServer server("max_connections = 20");
  Rig rig(Kind::Postgres, server);
  std::vector<std::unique_ptr<SideTransaction>> slices;
  const auto open_many = [&] {
    while (slices.size() < 20) slices.push_back(rig.target().side_writer()->open_slice_connection());
  };
  CHECK_THROWS_WITH(open_many(), Catch::Contains("three quarters"));
  CHECK(slices.size() >= 8);
  CHECK(slices.size() <= 14);
}

}  // namespace
}  // namespace fanlog::test
