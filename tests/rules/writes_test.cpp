#include <catch2/catch.hpp>

#include "tests/rules/sketch.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

Table stock_table() {
  return sketch_table(1, "stock",
                      {{"id", ValueKind::Integer}, {"quantity", ValueKind::Decimal}, {"note", ValueKind::Text}});
}

TableViewPtr written_view(const Table& table, const TableRule& rule) {
  Catalog catalog;
  define(catalog, {table});
  return project(catalog, {}, {.table_rules = {{"public.stock", rule}}, .writes = {"public.*"}}).tables.at(1);
}

TEST_CASE("writes and counters follow a table and a column through renames, and read_only guards the rest") {
  Catalog catalog;
  Table stock = stock_table();
  define(catalog, {stock, sketch_table(2, "price", {{"id", ValueKind::Integer}})});
  stock.name.name = "inventory";
  stock.columns[1].name = "count";
  define(catalog, {stock});
  Rules rules{.table_rules = {{"public.stock", {.counters = {"quantity"}}}}, .writes = {"public.stock"}};
  rules.read_only = GENERATE(false, true);
  const Shape shape = project(catalog, {}, rules);
  const TableView& view = *shape.tables.at(1);
  CHECK((view.is_written && !view.refuses_writes && view.cells[1].is_counter && !view.cells[0].is_counter));
  CHECK(!shape.tables.at(2)->is_written);
  CHECK(shape.tables.at(2)->refuses_writes == rules.read_only);
  CHECK(rule_warnings(shape, rules).empty());

  rules.writes.emplace_back("public.sael");
  rules.table_rules["public.stock"].counters.emplace_back("quantiti");
  CHECK_THAT(join(rule_warnings(shape, rules), "\n"), Contains("public.sael") && Contains("quantiti"));
}

TEST_CASE("a table that cannot be written is named and refuses local changes, but still gets its rows") {
  Table keyless = stock_table();
  keyless.key.clear();
  const std::vector<std::pair<TableViewPtr, std::string>> cases{
      {written_view(keyless, {}), "it has no key"},
      {written_view(stock_table(), {.exclude_columns = {"id"}}), "part of its key"},
      {written_view(stock_table(), {.counters = {"note"}}), "no number"},
      {written_view(stock_table(), {.counters = {"id"}}), "counter id is part of its key"},
      {written_view(stock_table(), {.exclude_columns = {"quantity"}, .counters = {"quantity"}}), "excluded"}};
  for (const auto& [view, cause] : cases) {
    CHECK_THAT(view->write_problem, Contains("public.stock") && Contains(cause));
    CHECK((!view->is_written && view->refuses_writes && view->problem.empty()));
  }
}

}  // namespace
}  // namespace fanlog::test
