// The rows that a target keeps when the source's take their place.

#include <catch2/catch.hpp>

#include "sink/mysql/mysql_target.h"
#include "sink/postgres/admin.h"
#include "sink/sqlite/sqlite_target.h"
#include "tests/harness/poll.h"
#include "tests/targets/rig.h"

namespace fanlog::test {
namespace {

using Lines = std::vector<std::string>;

constexpr const char* kNotes = "create table t (id int primary key, v text)";
constexpr ConflictLimits kRoomy{std::chrono::hours(1), uint64_t{1} << 30U};

ConflictPage kept_by(const Rig& rig, Kind kind, uint64_t after = 0, const std::string& sink = "till") {
  if (kind == Kind::Mysql) return read_mysql_conflicts(rig.options(sink), after);
  return kind == Kind::Postgres ? read_postgres_conflicts(rig.options(sink), after)
                                : read_sqlite_conflicts(rig.options(sink), after);
}

// Gives "reason lost replacement" for each, sorted, with single quotes.
Lines losses(const Rig& rig, Kind kind) {
  Lines lines;
  for (const KeptConflict& conflict : kept_by(rig, kind).conflicts) {
    std::string& line = lines.emplace_back(conflict.reason + ' ' + conflict.lost + ' ' + conflict.replacement);
    std::replace(line.begin(), line.end(), '"', '\'');
  }
  std::sort(lines.begin(), lines.end());
  return lines;
}

// So many further changes make a target reduce a batch to net changes.
Script& with_padding(Script& script, int rows) {
  for (int id = 1000; id < 1000 + rows; ++id) script.insert({std::to_string(id), "padding"});
  return script;
}

TEST_CASE("a row that is in a change's way is kept, in order and as net changes", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  const bool in_order = GENERATE(true, false);
  CAPTURE(kind, in_order);
  Rig rig(kind);
  rig.create(kNotes);
  rig.query("insert into t values (1, 'a'), (2, 'b'), (3, 'ours'), (4, 'same'), (5, null), (6, 'f'), (8, 'h')");
  Script script;
  script.insert({"1", "A"}).update({"3", kSame}, {"2", "B"}).insert({"4", "same"}).insert({"5", ""});
  script.update({"7", kSame}, {"6", "F"}).insert({"8", "brief"}).remove({"8", kSame}).insert({"8", "H"});
  if (in_order) {
    for (const Change& change : script.changes()) {
      rig.transaction([&](DatabaseTarget& target) { target.apply(rig.view(), {&change, 1}); });
    }
  } else {
    rig.apply(with_padding(script, 20));
  }
  // Net changes turn a key change into a delete and an insert.
  // The MySQL target goes in order when it finds a row of a key that came and went.
  const bool is_net = !in_order && kind != Kind::Mysql;
  const std::string moved = is_net ? "insert " : "key-change ";
  Lines expected{"insert {'id':'1','v':'a'} {'id':'1','v':'A'}", moved + "{'id':'2','v':'b'} {'id':'2','v':'B'}",
                 "insert {'id':'5','v':null} {'id':'5','v':''}", moved + "{'id':'6','v':'f'} {'id':'6','v':'F'}",
                 fmt::format("insert {{'id':'8','v':'h'}} {{'id':'8','v':'{}'}}", is_net ? "H" : "brief")};
  std::sort(expected.begin(), expected.end());
  CHECK(losses(rig, kind) == expected);
  CHECK(rig.query("select v from t where id < 9") == std::vector<Cells>{{""}, {"A"}, {"B"}, {"F"}, {"H"}, {"same"}});
}

TEST_CASE("a lost row is kept whole, with the columns that users added and with any text", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.create(kNotes);
  rig.apply(Script().insert({"9", "the writer knows the table's columns now"}));
  rig.query(R"x(alter table t add column "t" text; insert into t values (1, 'a "b", \ (c''d) {é}', 'mine'))x");
  const std::string large(2'000'000, 'x');
  rig.query("insert into t values (2, '" + large + "', null)");
  rig.apply(Script().insert({"1", "new"}).insert({"2", large + "y"}));
  const ConflictPage page = decode_conflict_page(encode_conflict_page(kept_by(rig, kind)));
  REQUIRE(page.conflicts.size() == 2);
  CHECK(page.conflicts[0].table == "public.t");
  CHECK(page.conflicts[0].key == R"({"id":"1"})");
  CHECK(page.conflicts[0].lost == R"x({"id":"1","v":"a \"b\", \\ (c'd) {é}","t":"mine"})x");
  CHECK(std::abs(page.conflicts[0].time / 1'000'000 - std::time(nullptr)) < 600);
  CHECK((page.conflicts[1].lost == R"({"id":"2","v":")" + large + R"(","t":null})"));
  CHECK(page.conflicts[1].replacement == R"({"id":"2"})");
}

TEST_CASE("a loss that is rolled back is not kept, and one that is done again is kept once", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.create("create table t (id int primary key, v text unique)");
  rig.query("insert into t values (1, 'a'), (2, 'b'), (3, 'mine')");
  // As net changes, the swap breaks the unique index after the stray row 3 is gone.
  Script script;
  script.insert({"3", "c"}).remove({"3", kSame}).update({"1", "x"}).update({"2", "a"}).update({"1", "b"});
  for (int id = 10; id < 20; ++id) script.insert({std::to_string(id), std::to_string(id)});
  rig.target().begin();
  rig.target().apply(rig.view(), script.changes());
  rig.close();
  CHECK(losses(rig, kind).empty());
  rig.apply(script);
  REQUIRE(losses(rig, kind).size() == 1);
  CHECK_THAT(losses(rig, kind)[0], Catch::StartsWith("insert {'id':'3','v':'mine'}"));
}

TEST_CASE("a repair keeps the rows that it overwrites or deletes", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.create(std::string(kNotes) + "; create table bag (n int, v text)");
  rig.query("insert into t values (1, 'wrong'), (2, 'extra'); insert into bag values (1, null), (1, null), (1, null)");
  Script keyed;
  keyed.remove({"1", "wrong"}).remove({"2", "extra"}).insert({"1", "old"}).insert({"3", "c"}).update({"1", "right"});
  Script keyless;
  keyless.remove({"1", kNull}).remove({"1", kNull}).insert({"2", "b"});
  rig.transaction([&](DatabaseTarget& target) {
    target.repair(rig.view(), keyed.changes());
    target.repair(rig.view("bag"), keyless.changes());
  });
  CHECK(losses(rig, kind) == Lines{"repair {'id':'1','v':'wrong'} {'id':'1','v':'right'}",
                                   "repair {'id':'2','v':'extra'} ", "repair {'n':'1','v':null} ",
                                   "repair {'n':'1','v':null} "});
  CHECK(rig.rows("bag") == std::vector<Cells>{{"1", kNull}, {"2", "b"}});
}

TEST_CASE("a load can keep the rows that it replaces, and never keeps those that it merges", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  const bool has_key = GENERATE(true, false);
  CAPTURE(kind, has_key);
  Rig rig(kind);
  rig.create(has_key ? kNotes : "create table t (id int, v text)");
  rig.query("insert into t values (1, 'wrong'), (2, 'extra'), (3, null)");
  rig.transaction([&](DatabaseTarget& target) {
    target.reshape(rig.shape(), {.loading = {rig.view().id()}});
    target.begin_load(rig.view());
  });
  rig.load_rows({{"1", "right"}, {"3", kNull}, {"4", "loaded"}});
  rig.transaction([&](DatabaseTarget& target) { target.end_rows(rig.view()); });
  rig.apply(Script().insert({"4", "merged"}));
  rig.transaction([&](DatabaseTarget& target) {
    target.keep_outgoing_rows(rig.view());
    target.finish_load(rig.view());
    target.reshape(rig.shape(), {});
  });
  CHECK(losses(rig, kind) ==
        Lines{std::string("load {'id':'1','v':'wrong'} ") + (has_key ? "{'id':'1','v':'right'}" : ""),
              "load {'id':'2','v':'extra'} "});
}

TEST_CASE("kept rows stay within their size and age, and those that are dropped are counted", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.create(kNotes);
  const auto write = [&](int first, int count, size_t bytes, char letter) {
    Script script;
    for (int id = first; id < first + count; ++id) script.insert({std::to_string(id), std::string(bytes, letter)});
    rig.apply(script);
  };
  write(1, 100, 1000, 'a');
  write(500, 1, 60'000, 'a');
  CHECK_FALSE(rig.target().limit_conflicts({kRoomy.keep, 50'000}));
  write(1, 100, 1, 'b');
  write(500, 1, 1, 'b');
  ConflictPage page = kept_by(rig, kind);
  CHECK(page.conflicts.size() > 30);
  CHECK(page.conflicts.size() < 50);
  CHECK(page.conflicts.back().number == 100);
  CHECK(page.counts.dropped_for_size == 101 - page.conflicts.size());
  CHECK(kept_by(rig, kind, 99).conflicts.size() == 1);

  const size_t kept = page.conflicts.size();
  rig.close();
  CHECK_FALSE(rig.target().limit_conflicts(kRoomy));
  eventually([&] { return rig.target().limit_conflicts({std::chrono::seconds(0), kRoomy.max_bytes}); }, "their expiry");
  rig.transaction([](DatabaseTarget& target) { target.trim_conflicts(); });
  CHECK_FALSE(rig.target().limit_conflicts(kRoomy));
  write(1, 1, 1, 'c');
  page = kept_by(rig, kind);
  CHECK(page.counts.dropped_for_age == kept);
  REQUIRE(page.conflicts.size() == 1);
  CHECK(page.conflicts[0].number == 102);
}

TEST_CASE("a target of an earlier release gets the tables of conflicts, and teardown removes them with the last sink",
          "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.create(kNotes);
  rig.close();
  rig.open("other");
  if (kind == Kind::Postgres) rig.query("drop table fanlog.sink_conflict, fanlog.sink_conflict_count");
  CHECK(losses(rig, kind).empty());
  rig.apply(Script().insert({"1", "a"}));
  rig.apply(Script().insert({"1", "b"}));
  rig.close();
  CHECK(losses(rig, kind).size() == 1);
  CHECK(kept_by(rig, kind, 0, "other").conflicts.empty());
  const auto tear_down = kind == Kind::Postgres ? teardown_postgres_target
                         : kind == Kind::Mysql  ? teardown_mysql_target
                                                : teardown_sqlite_target;
  const std::string count =
      kind == Kind::Postgres ? "select count(*) from fanlog.sink_conflict" : "select count(*) from _fanlog_conflict";
  tear_down(rig.options());
  CHECK(rig.query(count) == std::vector<Cells>{{"0"}});
  tear_down(rig.options("other"));
  CHECK_THROWS(rig.query(count));
}

TEST_CASE("the tables of conflicts serve every role whose sink used the database before") {
  Rig rig(Kind::Postgres);
  rig.open();
  rig.query(R"(drop table fanlog.sink_conflict, fanlog.sink_conflict_count;
               create role second_sink; grant all on fanlog.sink_record to second_sink;
               create role onlooker; grant select on fanlog.sink_record to onlooker)");
  rig.open();
  CHECK(rig.query("select has_table_privilege('second_sink', 'fanlog.sink_conflict', 'insert'), "
                  "has_table_privilege('onlooker', 'fanlog.sink_conflict', 'select')") ==
        std::vector<Cells>{{"t", "f"}});
}

}  // namespace
}  // namespace fanlog::test
