#include "sink/target/net_changes.h"

#include <catch2/catch.hpp>

#include "tests/batch/row_model.h"

namespace fanlog::test {
namespace {

const std::vector<size_t> kFirst{0};

// Applies them as a target would, but with the rows of each kind in reverse, as their order must not matter.
void apply_net(const NetChanges& net, RowModel& table) {
  const auto each = [&](const std::vector<Row>& rows, Operation operation) {
    for (auto row = rows.rbegin(); row != rows.rend(); ++row) {
      table.apply(operation == Operation::Delete ? Change{operation, *row, {}} : Change{operation, {}, *row});
    }
  };
  each(net.deletes, Operation::Delete);
  each(net.strays, Operation::Delete);
  each(net.updates, Operation::Update);
  for (const Row patch : net.patches) {
    if (table.find(cells_of(patch)) != table.rows.end()) table.apply({Operation::Update, {}, patch});
  }
  for (const Change& replacement : net.replacements) table.take(cells_of(replacement.before));
  for (const Change& replacement : net.replacements) table.rows.push_back(cells_of(replacement.after));
  each(net.inserts, Operation::Insert);
}

void apply_reduced(Reducer& reducer, std::span<const Change> changes, RowModel& table) {
  std::span<const Change> rest = changes;
  while (!rest.empty()) {
    size_t length = 0;
    while (length < rest.size() && !Reducer::needs_order(rest[length], table.key)) ++length;
    apply_net(reducer.reduce(rest.first(length), table.key), table);
    if (length < rest.size()) table.apply(rest[length++]);
    rest = rest.subspan(length);
  }
}

TEST_CASE("net changes equal the changes one by one, whatever the target holds") {
  const auto key = GENERATE(std::vector<size_t>{0}, std::vector<size_t>{1}, std::vector<size_t>{1, 0},
                            std::vector<size_t>{2, 0}, std::vector<size_t>{});
  Reducer reducer;
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(key, seed);
    RandomSource source(seed, key);
    RowModel ordered{key, {}};
    for (int batch = 0; batch < 6; ++batch) {
      if (seed % 2 == 1) ordered.apply(disturbance(source, ordered).changes());
      // The changes of a sink that skipped some need not agree even among themselves.
      const Script script = source.next(1 + source.below(120));
      std::vector<Change> changes(script.changes().begin(), script.changes().end());
      if (seed % 3 == 2) std::erase_if(changes, [&](const Change&) { return source.below(4) == 0; });

      RowModel reduced = ordered;
      ordered.apply(changes);
      apply_reduced(reducer, changes, reduced);
      REQUIRE(reduced.sorted() == ordered.sorted());
    }
  }
}

TEST_CASE("many updates of a row become one, with unchanged cells merged by column") {
  Script script;
  script.update({"1", "old", kSame, kSame}).update({"1", "a", kSame, kSame}).update({"1", kSame, kNull, kSame});
  Reducer reducer;
  const NetChanges& net = reducer.reduce(script.changes(), kFirst);
  REQUIRE(net.patches.size() == 1);
  CHECK(cells_of(net.patches[0]) == Cells{"1", "a", kNull, kSame});
  CHECK(net.keys.size() == 1);
  CHECK(net.updates.empty());
}

TEST_CASE("a key that came and went is still removed, but is not expected") {
  Script script;
  script.insert({"1", "a"}).remove({"1", kSame}).remove({"2", kSame});
  Reducer reducer;
  const NetChanges& net = reducer.reduce(script.changes(), kFirst);
  CHECK(net.strays.size() == 1);
  CHECK(net.deletes.size() == 1);
  CHECK(net.inserts.empty());
  CHECK(net.drift.total() == 0);
}

TEST_CASE("only a key change with an unchanged cell needs order") {
  Script script;
  script.update({"1", kSame}, {"2", kSame}).update({"1", kSame}, {"2", "a"}).update({"1", "a"}, {"1", kSame});
  CHECK(Reducer::needs_order(script.changes()[0], kFirst));
  CHECK_FALSE(Reducer::needs_order(script.changes()[1], kFirst));
  CHECK_FALSE(Reducer::needs_order(script.changes()[2], kFirst));
}

TEST_CASE("changes that contradict each other count as drift") {
  Script script;
  script.insert({"1", "a"}).insert({"1", "b"}).remove({"2", kSame}).remove({"2", kSame}).update({"2", kSame});
  Reducer reducer;
  const Drift drift = reducer.reduce(script.changes(), kFirst).drift;
  CHECK(drift.inserts_over_a_row == 1);
  CHECK(drift.deletes_of_no_row == 1);
  CHECK(drift.updates_of_no_row == 1);
  CHECK(drift.rows_not_restored == 1);
}

TEST_CASE("without a key, a chain of updates becomes one replacement") {
  Script script;
  script.update({"a"}, {"b"}).update({"b"}, {"c"}).insert({"x"}).remove({"x"});
  Reducer reducer;
  const NetChanges& net = reducer.reduce(script.changes(), {});
  REQUIRE(net.replacements.size() == 1);
  CHECK(cells_of(net.replacements[0].before) == Cells{"a"});
  CHECK(cells_of(net.replacements[0].after) == Cells{"c"});
  CHECK(net.deletes.empty());
  CHECK(net.inserts.empty());
}

}  // namespace
}  // namespace fanlog::test
