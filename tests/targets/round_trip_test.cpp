#include <catch2/catch.hpp>

#include "sink/target/side_writer.h"
#include "tests/targets/rig.h"

namespace fanlog::test {
namespace {

// A PostgreSQL target whose table `t` has had its first batch, and whose record "at" counts its commits.
class RoundTripRig : public Rig {
 public:
  explicit RoundTripRig(const std::string& table) : Rig(Kind::Postgres) {
    create(table);
    reopen();
  }

  // This also ends the pause that follows a failed try.
  void reopen() {
    close();
    transaction([&](DatabaseTarget& opened) {
      opened.apply(view(), {});
      opened.put_record("at", std::to_string(commits_));
    });
  }

  bool try_commit(const Script& script) {
    const TableChanges batch{&view(), script.changes()};
    const bool committed =
        target().try_commit({&batch, 1}, "at", std::to_string(commits_), std::to_string(commits_ + 1));
    commits_ += committed ? 1 : 0;
    return committed;
  }

  bool has_its_record() { return target().records().at("at") == std::to_string(commits_); }

 private:
  int commits_ = 0;
};

TEST_CASE("one round trip commits a small batch exactly if it meets no conflict, and else changes nothing") {
  const auto [key_sql, key] = GENERATE(std::pair<std::string, std::vector<size_t>>{"a", {0}},
                                       std::pair<std::string, std::vector<size_t>>{"c, a", {2, 0}});
  RoundTripRig rig("create table t (a int, b int, c int, d text, e text, primary key (" + key_sql + "))");
  RandomSource source(7, key);
  RowModel model{key, {}};
  size_t refused = 0;
  for (int batch = 0; batch < 150; ++batch) {
    CAPTURE(key_sql, batch);
    if (batch % 30 == 29) {
      const Script stray = disturbance(source, model);
      rig.apply(stray);
      model.apply(stray.changes());
    }
    const Script script = source.next(1 + source.below(batch % 10 == 0 ? 30 : 4));
    const RowModel before = model;
    model.apply(script.changes());
    const bool truncates =
        std::ranges::any_of(script.changes(), [](const Change& one) { return one.operation == Operation::Truncate; });
    const bool fits = model.disagreements == before.disagreements && !truncates;
    REQUIRE(rig.try_commit(script) == fits);
    REQUIRE(rig.has_its_record());
    if (!fits) {
      REQUIRE(rig.rows() == before.sorted());
      rig.apply(script);
      rig.reopen();
      ++refused;
    }
    REQUIRE(rig.rows() == model.sorted());
  }
  CHECK(refused > 5);
  CHECK(refused < 120);
}

TEST_CASE("one round trip notices what was done to the target behind its back") {
  RoundTripRig rig("create table t (id int primary key, n numeric)");
  REQUIRE(rig.try_commit(Script().insert({"1", "1.5"})));
  Script script;
  script.insert({"2", "2.5"});
  SECTION("another position") { rig.database().sql("update fanlog.sink_record set value = 'x' where key = 'at'"); }
  SECTION("a restore that has not come to the keys") {
    rig.database().sql("alter table fanlog.sink_record drop constraint sink_record_pkey");
  }
  SECTION("a dropped key") {
    rig.database().sql("alter table t drop constraint t_pkey");
    script.insert({"1", "3"});
  }
  SECTION("a column that would round") {
    rig.database().sql("alter table t alter n type numeric(5, 1)");
    for (int id = 3; id < 20; ++id) script.insert({std::to_string(id), "0.25"});
  }
  SECTION("a value that it refuses") { script.insert({"3", "three"}); }
  SECTION("a zero byte") { script.insert({"3", std::string("1\0", 2)}); }
  CHECK_FALSE(rig.try_commit(script));
  CHECK(rig.rows() == std::vector<Cells>{{"1", "1.5"}});
}

TEST_CASE("one round trip writes identity columns, tables that are all key, and tables without one") {
  const std::string columns = GENERATE("id int generated always as identity primary key, v text",
                                       "id int, v text, primary key (id, v)", "id int, v text");
  CAPTURE(columns);
  RoundTripRig rig("create table t (" + columns + ")");
  REQUIRE(rig.try_commit(Script().insert({"1", "it's \\"}).insert({"2", ""})));
  const bool moved = rig.try_commit(Script().update({"2", ""}, {"3", "c"}));
  CHECK(moved == !rig.view().key.empty());
  CHECK(rig.rows() == std::vector<Cells>{{"1", "it's \\"}, moved ? Cells{"3", "c"} : Cells{"2", ""}});
}

TEST_CASE(
    "commits before the previous flush survive a crash of the target, though the sink did not wait for later ones") {
  PostgresServer server("fsync = on\nwal_writer_delay = 10s\nbgwriter_delay = 10s");
  Rig rig(Kind::Postgres, server);
  rig.create("create table t (id int primary key)");
  rig.target().flush();
  rig.apply(Script().insert({"1"}));
  rig.target().flush_earlier();
  rig.apply(Script().insert({"2"}));
  rig.target().flush_earlier();
  server.crash();
  server.start();
  CHECK(rig.database().sql("select count(*) from t where id = 1") == "1");
}

TEST_CASE("a slice refuses a table that may hold one key in two spellings") {
  RoundTripRig rig("create table t (id numeric primary key)");
  const auto insert_in_slice = [&] {
    return rig.target().side_writer()->open_slice_connection()->apply(rig.view(), Script().insert({"1.0"}).changes());
  };
  CHECK(insert_in_slice().total() == 0);
  rig.database().sql("alter table t drop constraint t_pkey; create index on t (id)");
  CHECK_THROWS_WITH(insert_in_slice(), Catch::Contains("needs its changes in order"));
}

}  // namespace
}  // namespace fanlog::test
