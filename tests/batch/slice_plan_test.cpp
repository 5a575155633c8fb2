#include "sink/target/slice_plan.h"

#include <catch2/catch.hpp>

#include "tests/batch/row_model.h"

namespace fanlog::test {
namespace {

TEST_CASE("a change waits only for slices that may still be open, and then holds up the later ones of its keys") {
  Script script;
  script.update({"1", "a"}).update({"2", "a"});
  script.update({"3", "b"}).update({"1", kSame}, {"4", "b"}).update({"4", "c"}).update({"5", "b"});
  script.update({"2", "d"}).remove({"5", kSame});
  SlicingCost cost;
  const std::vector<size_t> ends{2, 6, 8};
  CHECK(find_waiting_changes(script.changes(), {0}, ends, 2, cost) ==
        std::vector<bool>{false, false, false, true, true, false, false, true});
  CHECK(cost.whole == 5);
  CHECK(cost.parallel == 5);
  CHECK(cost.serial == 3);
  CHECK(find_waiting_changes(script.changes(), {0}, ends, 3, cost)[6]);
}

TEST_CASE("slices that are written as early as their plan allows meet the rows that they would in order") {
  const auto key = GENERATE(std::vector<size_t>{0}, std::vector<size_t>{2, 0});
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(key, seed);
    RandomSource source(seed, key);
    const Script script = source.next(80);
    const std::span<const Change> changes = script.changes();
    if (std::ranges::any_of(changes, [](const Change& one) { return one.operation == Operation::Truncate; })) continue;
    std::vector<size_t> ends{0};
    while (ends.back() < changes.size()) ends.push_back(std::min(changes.size(), ends.back() + source.below(9)));
    const size_t width = 2 + source.below(3);
    SlicingCost cost;
    const std::vector<bool> waiting = find_waiting_changes(changes, key, ends, width, cost);

    RowModel sliced{key, {}};
    const auto write = [&](size_t slice, bool waits) {
      for (size_t i = ends[slice - 1]; i < ends[slice]; ++i) {
        if (waiting[i] == waits) sliced.apply(changes[i]);
      }
    };
    for (size_t committed = 1, begun = 1; committed < ends.size(); ++committed) {
      while (begun < std::min(ends.size(), committed + width)) write(begun++, false);
      write(committed, true);
    }
    RowModel ordered{key, {}};
    ordered.apply(changes);
    REQUIRE(sliced.disagreements == 0);
    REQUIRE(sliced.sorted() == ordered.sorted());
  }
}

}  // namespace
}  // namespace fanlog::test
