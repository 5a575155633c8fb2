// What every kind of target must do.

#include <catch2/catch.hpp>

#include "tests/targets/rig.h"

namespace fanlog::test {
namespace {

using Rows = std::vector<Cells>;
using Records = std::map<std::string, std::string>;

constexpr const char* kTable = "create table t (id int primary key, v text)";

TEST_CASE("records are bytes, survive reopening and belong to one sink", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  CHECK(rig.target().records().empty());
  const std::string bytes("\0\xff'\\x", 5);
  rig.transaction([&](DatabaseTarget& target) {
    target.put_record("it's", bytes);
    target.put_record("empty", "");
    target.put_record("gone", "1");
  });
  rig.transaction([&](DatabaseTarget& target) { target.put_record("gone", std::nullopt); });
  rig.target().flush();
  rig.close();
  CHECK(rig.target().records() == Records{{"it's", bytes}, {"empty", ""}});
  rig.close();
  CHECK(rig.open("other")->records().empty());
}

TEST_CASE("a record is replaced only if it is as expected, and else nothing is committed", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  const auto replace = [&](const std::optional<std::string>& former, const std::string& value) {
    rig.close();
    rig.transaction([&](DatabaseTarget& target) {
      target.put_record("beside", value);
      target.replace_record("position", former, value);
    });
  };
  CHECK_THROWS_AS(replace("0", "1"), TargetRestored);
  replace(std::nullopt, "1");
  replace("1", "2");
  CHECK_THROWS_AS(replace("1", "3"), TargetRestored);
  CHECK_THROWS_AS(replace(std::nullopt, "3"), TargetRestored);
  rig.close();
  CHECK(rig.target().records() == Records{{"beside", "2"}, {"position", "2"}});
}

TEST_CASE("rows, records and tables appear together or not at all", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.create(kTable);
  rig.define("create table u (id int primary key)");
  const auto work = [&](DatabaseTarget& target) {
    target.apply(rig.view(), Script().insert({"1", "a"}).changes());
    target.put_record("position", "1");
    target.reshape(rig.shape(), {});
  };
  rig.target().begin();
  work(rig.target());
  CHECK(rig.rows().empty());
  rig.close();
  CHECK(rig.target().records().empty());
  CHECK(rig.rows().empty());
  CHECK_THROWS(rig.rows("u"));

  rig.transaction(work);
  CHECK(rig.rows() == Rows{{"1", "a"}});
  CHECK(rig.rows("u").empty());
  CHECK(rig.target().records() == Records{{"position", "1"}});
}

TEST_CASE("a second instance of a sink is kept out until the first is gone", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.target();
  CHECK_THROWS_AS(rig.open(), Unavailable);
  rig.close();
  CHECK_NOTHROW(rig.open());
}

TEST_CASE("a table that holds someone else's rows is refused unless it may be overwritten", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.query(std::string(kTable) + "; insert into t values (7, 'theirs')");
  rig.define(kTable);
  const TableId id = rig.view().id();
  CHECK_THROWS_WITH(rig.transaction([&](DatabaseTarget& target) { target.reshape(rig.shape(), {.loading = {id}}); }),
                    Catch::Contains("reload"));
  CHECK(rig.rows() == Rows{{"7", "theirs"}});

  rig.transaction([&](DatabaseTarget& target) {
    target.reshape(rig.shape(), {.loading = {id}, .may_overwrite = true});
    target.begin_load(rig.view());
  });
  rig.load_rows({{"1", "ours"}});
  CHECK(rig.rows() == Rows{{"7", "theirs"}});
  rig.transaction([&](DatabaseTarget& target) {
    target.end_rows(rig.view());
    target.finish_load(rig.view());
    target.reshape(rig.shape(), {});
  });
  CHECK(rig.rows() == Rows{{"1", "ours"}});
}

TEST_CASE("a load goes on after reopening, and may break other constraints until it ends", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.define("create table t (id int primary key, v text unique)");
  rig.transaction([&](DatabaseTarget& target) {
    target.reshape(rig.shape(), {.loading = {rig.view().id()}});
    target.begin_load(rig.view());
  });
  rig.load_rows({{"9", "from an abandoned load"}});
  rig.transaction([&](DatabaseTarget& target) { target.begin_load(rig.view()); });
  rig.load_rows({{"1", "a"}, {"2", "b"}});
  rig.close();
  rig.load_rows({{"3", "a"}, {"4", "d"}});
  rig.close();
  rig.transaction([&](DatabaseTarget& target) { target.end_rows(rig.view()); });
  rig.close();
  rig.apply(Script().update({"1", "z"}).insert({"3", "a"}).insert({"4", "x"}).remove({"4", kSame}));
  rig.close();
  rig.transaction([&](DatabaseTarget& target) {
    target.finish_load(rig.view());
    target.reshape(rig.shape(), {});
  });
  CHECK(rig.rows() == Rows{{"1", "z"}, {"2", "b"}, {"3", "a"}});
  rig.apply(Script().update({"2", "c"}));
  CHECK(rig.rows() == Rows{{"1", "z"}, {"2", "c"}, {"3", "a"}});
}

TEST_CASE("a table keeps its rows while it is loaded again, through a rename too", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.create(GENERATE(as<std::string>(), kTable, "create table t (id int, v text)"));
  rig.apply(Script().insert({"1", "old"}).insert({"2", "old"}));
  const ShapeContext loading{.loading = {rig.view().id()}};
  rig.transaction([&](DatabaseTarget& target) {
    target.reshape(rig.shape(), loading);
    target.begin_load(rig.view());
  });
  rig.load_rows({{"2", "new"}});
  rig.define("alter table t rename v to w; alter table t rename to u");
  rig.transaction([&](DatabaseTarget& target) { CHECK(target.reshape(rig.shape(), loading).empty()); });
  rig.close();
  rig.load_rows({{"3", "new"}}, "u");
  rig.transaction([&](DatabaseTarget& target) { target.end_rows(rig.view("u")); });
  rig.apply(Script().insert({"4", "live"}), "u");
  rig.transaction([&](DatabaseTarget& target) {
    target.finish_load(rig.view("u"));
    CHECK(rig.rows("u") == Rows{{"1", "old"}, {"2", "old"}});
  });
  CHECK(rig.rows("u") == Rows{{"2", "new"}, {"3", "new"}, {"4", "live"}});
}

TEST_CASE("the source wins where the target disagrees, and that is counted", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.create(kTable);
  const uint64_t count = GENERATE(1, 40);
  Script there;
  Script changes;
  Rows expected;
  for (uint64_t i = 0; i < count; ++i) {
    const auto id = [&](int group) { return std::to_string(group * 100 + i); };
    there.insert({id(1), "stale"}).insert({id(5), "fine"});
    changes.insert({id(1), "a"}).update({id(2), "b"}).update({id(3), kSame}).remove({id(4), kSame});
    changes.remove({id(5), kSame});
    expected.insert(expected.end(), {{id(1), "a"}, {id(2), "b"}});
  }
  CHECK(rig.apply(there).total() == 0);
  const Drift drift = rig.apply(changes);
  CHECK(drift.inserts_over_a_row == count);
  CHECK(drift.updates_of_no_row == 2 * count);
  CHECK(drift.rows_not_restored == count);
  CHECK(drift.deletes_of_no_row == count);
  std::sort(expected.begin(), expected.end());
  CHECK(rig.rows() == expected);
}

TEST_CASE("a change that the target cannot take names the table", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.create("create table ledger (id int primary key, v text)");
  rig.query(kind == Kind::Mysql ? "create unique index theirs on ledger (v(9))"
                                : "create unique index theirs on ledger (v)");
  CHECK_THROWS_WITH(rig.apply(Script().insert({"1", "a"}).insert({"2", "a"}), "ledger"), Catch::Contains("ledger"));
  CHECK(rig.rows("ledger").empty());
}

TEST_CASE("columns that a user added keep their values when rows are updated", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.create(GENERATE(as<std::string>(), kTable, "create table t (id int, v text)"));
  const int count = GENERATE(1, 20);
  Script inserts;
  Script updates;
  for (int i = 0; i < count; ++i) {
    const std::string id = std::to_string(i);
    inserts.insert({id, "a"});
    updates.update({id, "a"}, {id, "b"}).update({id, "b"}, {std::to_string(100 + i), "c"});
  }
  rig.apply(inserts);
  rig.query("alter table t add note int; update t set note = id + 100");
  rig.apply(updates);
  CHECK(rig.query("select count(*) from t where note = id and v = 'c'") == Rows{{std::to_string(count)}});
}

struct Form {
  std::string name;
  std::string constraints;
  std::vector<size_t> key;
  std::optional<size_t> unique;
};

TEST_CASE("batched apply equals row-by-row apply", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  const std::vector<Form> forms{{"one_key", ", primary key (a)", {0}},
                                {"two_keys", ", primary key (c, a)", {2, 0}},
                                {"three_keys", ", primary key (a, b, c)", {0, 1, 2}},
                                {"no_key", "", {}},
                                {"second_unique", ", primary key (a), unique (b)", {0}, 1}};
  std::string ddl;
  for (const Form& form : forms) {
    ddl += "create table " + form.name + " (a int, b int, c int, d text, e text" + form.constraints + ");";
  }
  rig.create(ddl);
  for (unsigned seed = 0; seed < 12; ++seed) {
    for (const Form& form : forms) {
      CAPTURE(form.name, seed);
      RandomSource source(seed, form.key, form.unique);
      RowModel model{form.key, {}};
      const bool disagrees = seed % 2 == 1 && !form.unique;
      rig.apply(Script().truncate(), form.name);
      for (int batch = 0; batch < 6; ++batch) {
        if (disagrees) {
          const Script noise = disturbance(source, model);
          model.apply(noise.changes());
          rig.apply(noise, form.name);
        }
        const Script script = source.next(1 + source.below(batch % 3 == 2 ? 8 : 150));
        model.apply(script.changes());
        const Drift drift = rig.apply(script, form.name);
        REQUIRE(rig.rows(form.name) == model.sorted());
        if (!disagrees) REQUIRE(drift.total() == 0);
      }
    }
  }
}

TEST_CASE("drift is reported exactly when a change meets a row that disagrees", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  const std::vector<Form> forms{
      {"one_key", ", primary key (a)", {0}}, {"two_keys", ", primary key (c, a)", {2, 0}}, {"no_key", "", {}}};
  for (const Form& form : forms) {
    rig.create("create table " + form.name + " (a int, b int, c int, d text, e text" + form.constraints + ")");
    std::set<bool> outcomes;
    for (unsigned seed = 0; seed < 60; ++seed) {
      CAPTURE(form.name, seed);
      RandomSource source(seed, form.key);
      RowModel model{form.key, {}};
      const auto apply = [&](const Script& script) {
        model.disagreements = 0;
        model.apply(script.changes());
        REQUIRE((rig.apply(script, form.name).total() > 0) == (model.disagreements > 0));
      };
      apply(Script().truncate());
      apply(source.next(40));
      // A single fault, so that no other can stand in for it.
      if (seed % 2 == 0 && !model.rows.empty()) {
        apply(Script().remove(model.rows[source.below(model.rows.size())]));
      } else {
        apply(Script().insert(source.any_row()));
      }
      apply(source.next(1 + source.below(seed % 3 == 0 ? 8 : 200)));
      outcomes.insert(model.disagreements > 0);
    }
    CHECK(outcomes.size() == 2);
  }
}

TEST_CASE("later changes of a batch do not hide the drift of earlier ones", "[mysql]") {
  const Kind kind = GENERATE(Kind::Postgres, Kind::Sqlite, Kind::Mysql);
  CAPTURE(kind);
  Rig rig(kind);
  rig.create(kTable);
  const Cells there{"1", "a"};
  const Cells missing{"2", "a"};
  const auto drifts = [&](Script& script) {
    for (int id = 10; id < 30; ++id) script.insert({std::to_string(id), "filler"});
    rig.apply(Script().truncate().insert(there));
    return rig.apply(script).total() > 0;
  };
  CHECK(drifts(Script().insert(there).remove(there)));
  CHECK(drifts(Script().insert(there).update(there)));
  CHECK(drifts(Script().insert(there).truncate()));
  CHECK(drifts(Script().update(missing).remove(missing).insert(missing)));
  CHECK(drifts(Script().update({"2", kSame}).insert(missing)));
  CHECK(drifts(Script().remove(missing).insert(missing)));
  CHECK_FALSE(drifts(Script().remove(there).insert(there).insert(missing).remove(missing)));
}

}  // namespace
}  // namespace fanlog::test
