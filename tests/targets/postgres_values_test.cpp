// Values and keys that a PostgreSQL target cannot take in the usual way.
#include <catch2/catch.hpp>

#include "tests/harness/poll.h"
#include "tests/targets/rig.h"

namespace fanlog::test {
namespace {

using Catch::Contains;
using Rows = std::vector<Cells>;

TEST_CASE("large values keep their place among small changes, and their drift is counted") {
  Rig rig(Kind::Postgres);
  rig.create("create table t (id int primary key, body text, note text)");
  const std::string large(size_t{2} << 20U, '\'');
  const std::string sizes = "select id, length(body), length(note) from t";
  CHECK(rig.apply(Script().insert({"1", "a", "a"}).update({"1", large, kNull}).insert({"2", large, "bb"})).total() ==
        0);
  CHECK(rig.apply(Script()
                      .update({"1", kSame, large})
                      .update({"2", kSame, kSame}, {"3", large + "c", kSame})
                      .update({"1", kSame, "d"}))
            .total() == 0);
  CHECK(rig.query(sizes) == Rows{{"1", "2097152", "1"}, {"3", "2097153", "2"}});
  const Drift drift = rig.apply(Script().insert({"1", large, "e"}).update({"4", large, "f"}));
  CHECK(drift.inserts_over_a_row == 1);
  CHECK(drift.updates_of_no_row == 1);
}

TEST_CASE("a refusal quotes no value of its row") {
  Rig rig(Kind::Postgres);
  rig.create(R"(create type pair as (a int, b int);
                create table t (id int primary key, n int check (n > 0), p pair, card text unique, j json))");
  rig.apply(Script().insert({"1", "1", kNull, "secret", kNull}));
  const auto [row, reason] = GENERATE(table<Cells, std::string>({
      {{"2", "a \"secret\" one", kNull, kNull, kNull}, "invalid input syntax for type integer"},
      {{"2", "1", "(1,2,secret)", kNull, kNull}, "malformed record literal"},
      {{"2", "1", kNull, kNull, "{secret}"}, "type json"},
      {{"2", "0", kNull, "secret too", kNull}, "t_n_check"},
      {{"2", "1", kNull, "secret", kNull}, "t_card_key"},
  }));
  CHECK_THROWS_WITH(rig.apply(Script().insert(row)), Contains(reason) && !Contains("secret"));
}

TEST_CASE("a key without overlaps is found through its index", "[.][pg18]") {
  const bool has_integer = GENERATE(false, true);
  const auto id = [&](int n) { return has_integer ? std::to_string(n) : fmt::format("[{},{})", n, n + 1); };
  Rig rig(Kind::Postgres);
  rig.create(fmt::format(
      "create extension btree_gist; create table t (id {}, at int4range, v int, primary key (id, at without overlaps))",
      has_integer ? "int" : "int4range"));
  constexpr int kRows = 2000;
  Script inserts;
  for (int n = 0; n < kRows; ++n) inserts.insert({id(n), "[0,10)", "0"});
  rig.apply(inserts);
  for (const int count : {1, 300}) {
    Script changes;
    for (int n = count; n < 2 * count; ++n) {
      changes.update({id(n), "[0,10)", "0"}, {id(n), "[0,5)", "1"}).insert({id(n), "[5,10)", "2"});
      changes.update({id(n), "[0,5)", "3"}).remove({id(n + 1000), "[0,10)", kSame});
    }
    CHECK(rig.apply(changes).total() == 0);
  }
  // A session reports its statistics when it ends.
  rig.close();
  const std::string statistics = " from pg_stat_user_tables where relname = 't'";
  eventually([&] { return rig.query("select n_tup_del >= 301" + statistics) == Rows{{"t"}}; }, "the statistics");
  CHECK(rig.query("select seq_tup_read" + statistics) == Rows{{"0"}});
  CHECK(rig.query("select v, count(*) from t group by v") == Rows{{"0", "1398"}, {"2", "301"}, {"3", "301"}});
}

}  // namespace
}  // namespace fanlog::test
