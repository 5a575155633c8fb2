#include "origin/postgres/snapshot/filter_sql.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <deque>

#include "scheme/rules/bind.h"
#include "tests/rules/sketch.h"

namespace fanlog::pg_source {
namespace {

std::string condition_of(const std::vector<std::string>& wheres, bool is_utf8 = true) {
  const Table table = test::sketch_table(
      1, "t", {{"store", ValueKind::Integer}, {"region", ValueKind::Text}, {"weight", ValueKind::Float32}});
  const auto find = [&](std::string_view name) {
    return &*std::ranges::find_if(table.columns, [&](const Column& column) { return column.name == name; });
  };
  std::deque<Filter> filters;
  std::vector<const Filter*> pointers;
  pointers.reserve(wheres.size());
  for (const std::string& where : wheres) {
    pointers.push_back(where.empty() ? nullptr : &filters.emplace_back(bind_where(parse_where(where), table, find)));
  }
  return condition_for(pointers, {{{"s", true}, {"r", true}, {"w", true}}, is_utf8}).value_or("all rows");
}

TEST_CASE("what the source cannot be asked only widens a filter's condition") {
  CHECK(condition_of({"store = 5 and region = 'it''s'"}) == "(s in (5) and r in ('it''s'))");
  CHECK(condition_of({"store >= 5 and weight > 1"}) == "s >= 5");
  CHECK(condition_of({"store = 5 or weight > 1"}) == "all rows");
  CHECK(condition_of({"not (store = 5 and weight > 1)"}) == "all rows");
  CHECK(condition_of({"not (store = 5 or weight > 1)"}) == "not (s in (5))");
  CHECK(condition_of({"store not in (1, null)"}) == "false");
  CHECK(condition_of({"store < 1.5"}) == "all rows");
  CHECK(condition_of({"region = '東京'"}, false) == "all rows");
  CHECK(condition_of({"store between 1 and 5"}) == "(s >= 1 and s <= 5)");
  CHECK(condition_of({"store is distinct from 1"}) == "(not (s in (1)) or s is null)");
  CHECK(condition_of({"region not like 'e#_\\%' escape '#'"}) == R"(r not like 'e\_\\%')");
  CHECK(condition_of({"region like 'e_'"}, false) == "all rows");
}

TEST_CASE("the filters of many sinks become one list, and never a long disjunction") {
  CHECK(condition_of({"store = 1", "store in (2, 3) and weight > 1", "region = 'eu'"}) ==
        "(s in (1, 2, 3) or r in ('eu'))");
  CHECK(condition_of({"store % 100 = 1", "store % -100 = 2", "store = 3"}) == "(s in (3) or s % 100 in (1, 2))");
  CHECK(condition_of({"store = 1", ""}) == "all rows");
  std::vector<std::string> stores;
  std::vector<std::string> ranges;
  for (int store = 0; store < 500; ++store) {
    stores.push_back(fmt::format("store = {}", store));
    ranges.push_back(fmt::format("store > {}", store));
  }
  CHECK_THAT(condition_of(stores), Catch::StartsWith("s in (0, 1, ") && !Catch::Contains(" or "));
  CHECK(condition_of(ranges) == "all rows");
}

}  // namespace
}  // namespace fanlog::pg_source
