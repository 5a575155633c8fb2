#include "scheme/rules/router.h"

#include <catch2/catch.hpp>

#include "scheme/rules/filter_set.h"
#include "support/error.h"
#include "tests/rules/sketch.h"

namespace fanlog::test {
namespace {

using Kind = ValueKind;
using Texts = std::vector<std::string>;
using Views = std::vector<std::pair<SinkId, TableViewPtr>>;

// Sink N has rule N - 1.
Views views_of(const std::vector<TableRule>& rules, bool logs_old_rows = true, std::vector<ColumnId> key = {1}) {
  Table table = sketch_table(
      1, "t", {{"id", Kind::Integer}, {"made", Kind::Integer}, {"store", Kind::Integer}, {"body", Kind::Text}},
      std::move(key));
  table.columns[1].sent = false;
  table.logs_old_rows = logs_old_rows;
  Catalog catalog;
  define(catalog, {table});
  Views views;
  for (const TableRule& rule : rules) {
    views.emplace_back(views.size() + 1, project(catalog, {}, {.table_rules = {{"public.t", rule}}}).tables.at(1));
  }
  return views;
}

// Each routed change as "SINK OPERATION BEFORE>AFTER".
std::string send(TableRouter& router, Operation operation, const Texts& before, const Texts& after) {
  struct Output : RouteOutput {
    void put(const Route& route, const Change& change) override {
      lines.push_back(fmt::format("{} {} {}>{}", route.audience.front(), " IUDT"[static_cast<int>(change.operation)],
                                  text_of(change.before), text_of(change.after)));
    }
    Texts lines;
  } output;
  router.route(operation, cells_of(before), cells_of(after), output);
  std::sort(output.lines.begin(), output.lines.end());
  return join(output.lines, "; ");
}

TEST_CASE("sinks with the same choice share a route") {
  Views views = views_of({{},
                          {.where = "store = 1"},
                          {.rename_columns = {{"body", "b"}}},
                          {.where = "store IN (1)"},
                          {.where = "nothing"},
                          {.exclude_columns = {"body"}}});
  std::reverse(views.begin(), views.end());
  const TableRouter router(views);
  REQUIRE(router.routes().size() == 3);
  CHECK(router.routes()[0].columns == std::vector<ColumnId>{1, 3});
  CHECK(router.routes()[1].audience == Audience{2, 4});
  CHECK(router.routes()[2].audience == Audience{1, 3});

  TableRouter idle({});
  CHECK(send(idle, Operation::Insert, {}, {"1"}).empty());
}

TEST_CASE("changes without old rows are passed on") {
  TableRouter router(views_of({{}}, false));
  const std::string large(3'000'000, 'x');
  CHECK((send(router, Operation::Insert, {}, {"1", "2", large}) == "1 I >1,2," + large));
  CHECK(send(router, Operation::Insert, {}, {"1", "NULL", ""}) == "1 I >1,NULL,");
  CHECK(send(router, Operation::Update, {}, {"1", "2", "="}) == "1 U >1,2,=");
  CHECK(send(router, Operation::Update, {"1", "=", "="}, {"7", "2", "="}) == "1 U 1,=,=>7,2,=");
  CHECK(send(router, Operation::Update, {"1", "=", "="}, {"=", "2", "x"}) == "1 U >1,2,x");
  CHECK(send(router, Operation::Delete, {"1", "=", "="}, {}) == "1 D 1,=,=>");
}

TEST_CASE("whole old rows are cut down to what each route needs") {
  TableRouter router(views_of({{}, {.exclude_columns = {"id"}}, {.exclude_columns = {"id", "store", "body"}}}));
  CHECK(send(router, Operation::Update, {"1", "2", "x"}, {"1", "3", "="}) == "1 U >1,3,x; 2 U 2,x>3,x; 3 U >");
  CHECK(send(router, Operation::Delete, {"1", "2", "x"}, {}) == "1 D 1,=,=>; 2 D 2,x>; 3 D >");
  TableRouter keyless(views_of({{}}, true, {}));
  CHECK(send(keyless, Operation::Update, {"1", "NULL", "x"}, {"1", "3", "="}) == "1 U 1,NULL,x>1,3,x");
}

TEST_CASE("where the old row is known, an update leaves out long values that it did not change") {
  TableRouter router(views_of({{}, {.where = "store = 3"}, {.exclude_columns = {"id"}}}));
  const std::string body(64, 'x');
  CHECK(send(router, Operation::Update, {"1", "2", body}, {"1", "3", body}) ==
        fmt::format("1 U >1,3,=; 2 I >1,3,{0}; 3 U 2,{0}>3,{0}", body));
  CHECK(send(router, Operation::Update, {"1", "2", body}, {"7", "2", body}) ==
        fmt::format("1 U 1,=,=>7,2,{0}; 3 U 2,{0}>2,{0}", body));
}

TEST_CASE("an update that crosses a filter is an insert or a delete") {
  TableRouter router(views_of(
      {{.where = "store = 1"}, {.where = "store IN (2, 3)", .exclude_columns = {"store"}}, {.where = "store > 1"}}));
  CHECK(send(router, Operation::Update, {"9", "1", "x"}, {"8", "2", "="}) == "1 D 9,=,=>; 2 I >8,x; 3 I >8,2,x");
  CHECK(send(router, Operation::Update, {"8", "2", "x"}, {"8", "3", "y"}) == "2 U >8,y; 3 U >8,3,y");
  CHECK(send(router, Operation::Update, {"8", "3", "x"}, {"8", "NULL", "y"}) == "2 D 8,=>; 3 D 8,=,=>");
  CHECK(send(router, Operation::Insert, {}, {"8", "0", "y"}).empty());
  CHECK(send(router, Operation::Truncate, {}, {}) == "1 T >; 2 T >; 3 T >");

  TableRouter by_key(views_of({{.where = "id < 5", .exclude_columns = {"body"}}}, false));
  CHECK(send(by_key, Operation::Update, {}, {"1", "2", "="}) == "1 U >1,2");
  CHECK(send(by_key, Operation::Update, {"7", "=", "="}, {"1", "2", "="}) == "1 I >1,2");
  CHECK(send(by_key, Operation::Delete, {"7", "=", "="}, {}).empty());
}

TEST_CASE("a cell that a route needs and lacks is an error") {
  TableRouter filtered(views_of({{.where = "store = 1"}}));
  CHECK_THROWS_AS(send(filtered, Operation::Update, {}, {"1", "1", "x"}), Error);
  CHECK_THROWS_AS(send(filtered, Operation::Delete, {"1", "=", "="}, {}), Error);
  CHECK_THROWS_AS(send(filtered, Operation::Update, {"1", "2", "="}, {"1", "1", "="}), Error);
  CHECK_THROWS_AS(send(filtered, Operation::Insert, {}, {"1", "1"}), Error);
  TableRouter plain(views_of({{}}, false));
  CHECK_THROWS_AS(send(plain, Operation::Update, {}, {"=", "1", "x"}), Error);
  TableRouter keyless(views_of({{}}, true, {}));
  CHECK_THROWS_AS(send(keyless, Operation::Update, {}, {"1", "1", "x"}), Error);
}

TEST_CASE("a hundred filters on one column cost one test a row") {
  const std::string pattern = GENERATE("store = {0}", "store IN ({0}, 1{0}000)",
                                       "body = 'eu' AND {0} = store AND id > 0", "store = {0} OR store = 1{0}000");
  std::vector<TableRule> rules;
  for (int store = 0; store < 100; ++store) rules.push_back({.where = fmt::format(fmt::runtime(pattern), store)});
  const Views views = views_of(rules);
  std::vector<const Filter*> filters;
  for (const auto& [sink, view] : views) filters.push_back(view->filter.get());
  FilterSet set(filters);
  std::vector<uint32_t> passed;
  set.select(cells_of({"1", "42", "eu"}), passed);
  CHECK(passed == std::vector<uint32_t>{42});
  CHECK(set.tests() == 1);
}

}  // namespace
}  // namespace fanlog::test
