#include "scheme/rules/follow.h"

#include <catch2/catch.hpp>

#include "tests/rules/sketch.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

// The tables shop (1), sale (2) and line (3). Each row's `parent` points to the `id` of the table before.
struct Chain {
  Chain() {
    for (const char* name : {"shop", "sale", "line"}) {
      const TableId id(tables.size() + 1);
      Table& table = tables.emplace_back(sketch_table(
          id, name, {{"id", ValueKind::Integer}, {"parent", ValueKind::Integer}, {"other", ValueKind::Integer}}));
      table.logs_old_rows = true;
      if (id > 1) table.foreign_keys.push_back({std::string(name) + "_parent", {2}, id - 1, {1}});
    }
    rules.table_rules["public.shop"].where = "id = 7";
    rules.table_rules["public.sale"].follow = {"public.shop"};
    rules.table_rules["public.line"].follow = {"public.sale"};
  }

  // Also checks that going on from the last shape, and the origin's way through a shared one, give the same view.
  TableViewPtr view(TableId id) {
    define(catalog, tables);
    const Shape fresh = project(catalog, {}, rules);
    shape = std::exchange(shaped_by, rules) == rules ? project(catalog, {}, rules, &shape) : fresh;
    const auto at_origin = linked_views(project(catalog, {}, without_filters(rules)), rules);
    for (const auto& [linked, other] : at_origin) {
      for (const TableViewPtr& own : {fresh.tables.at(linked), shape.tables.at(linked)}) {
        CHECK(own->filter_identity == other->filter_identity);
        CHECK(own->problem == other->problem);
        CHECK(own->flows() == other->flows());
      }
    }
    return shape.tables.at(id);
  }

  void add_partition_of_shop(TableId id) {
    Table partition = tables[0];
    partition.id = id;
    partition.name.name = "shop_" + std::to_string(id);
    partition.partition_of = 1;
    partition.holds_rows = true;
    tables[0].holds_rows = false;
    tables.push_back(partition);
  }

  std::vector<Table> tables;
  Rules rules;
  Catalog catalog;
  Shape shape;
  Rules shaped_by;
};

TEST_CASE_METHOD(Chain, "follow ties a table to its parents, level by level") {
  const TableViewPtr line = view(3);
  REQUIRE(line->flows());
  CHECK(line->filter);
  CHECK(line->follow->parent == 2);
  CHECK(line->follow->key.at(0).column->name == "parent");
  const TableView& sale = *line->follow->parents.at(0).view;
  CHECK(sale.follow->parents.at(0).view->filter_identity == view(1)->filter_identity);
  CHECK(view(3) == line);

  tables[0].logs_old_rows = tables[2].logs_old_rows = false;
  rules.table_rules["public.shop"].where = "";
  CHECK(view(1)->awaits_old_rows);
  CHECK(view(3)->awaits_old_rows);
}

TEST_CASE_METHOD(Chain, "a following table's identity changes exactly when it means other rows") {
  add_partition_of_shop(4);
  const std::string identity = view(3)->filter_identity;
  SECTION("not with names, a recreated key, or a new partition") {
    tables[1].name.name = "purchase";
    tables[2].columns[1].name = "purchase_id";
    tables[2].foreign_keys[0].name = "anew";
    add_partition_of_shop(5);
    CHECK(view(3)->filter_identity == identity);
    CHECK(view(2)->follow->parents.size() == 2);
  }
  SECTION("but with any rule above it, or another key") {
    const int change = GENERATE(0, 1, 2, 3, 4);
    if (change == 0) rules.table_rules["public.shop"].where = "id = 8";
    if (change == 1) rules.table_rules["public.sale"].where = "other = 1";
    if (change == 2) rules.table_rules["public.shop_4"].where = "other = 1";
    if (change == 3) rules.exclude = {"public.shop_4"};
    if (change == 4) tables[1].foreign_keys[0].columns = {3};
    CHECK(view(3)->problem == "");
    CHECK(view(3)->filter_identity != identity);
  }
}

TEST_CASE_METHOD(Chain, "a follow that cannot hold is refused by name") {
  SECTION("no key") {
    tables[1].foreign_keys.clear();
    CHECK_THAT(view(2)->problem, Contains("table public.sale: it has no foreign key to public.shop"));
    CHECK_THAT(view(3)->problem, Contains("it follows public.sale, whose rules cannot hold"));
    CHECK(view(1)->flows());
  }
  SECTION("a misspelt parent") {
    rules.table_rules["public.line"].follow = {"public.sales"};
    CHECK_THAT(view(3)->problem, Contains(R"(no foreign key to public.sales, only to public.sale from ["parent"];)"));
  }
  SECTION("two keys") {
    tables[2].foreign_keys.push_back({"line_other", {3}, 2, {1}});
    CHECK_THAT(view(3)->problem, Contains(R"(line_parent ["parent"] and line_other ["other"])"));
    rules.table_rules["public.line"].follow.columns = {"other"};
    CHECK(view(3)->follow->key.at(0).column->name == "other");
    rules.table_rules["public.line"].follow.columns = {"id"};
    CHECK_THAT(view(3)->problem, Contains("no foreign key to public.sale from id"));
    rules.table_rules["public.line"].follow.columns = {"missing"};
    CHECK_THAT(view(3)->problem, Contains("no column missing"));
  }
  SECTION("the same key twice is one") {
    tables[2].foreign_keys.push_back({"again", {2}, 2, {1}});
    CHECK(view(3)->flows());
  }
  SECTION("a cycle") {
    tables[0].foreign_keys.push_back({"shop_line", {2}, 3, {1}});
    rules.table_rules["public.shop"].follow = {"public.line"};
    CHECK_THAT(view(1)->problem + view(2)->problem + view(3)->problem,
               Contains("public.shop follows public.line follows public.sale follows public.shop"));
    for (const TableId id : {TableId(1), TableId(2), TableId(3)}) CHECK_FALSE(view(id)->flows());
  }
  SECTION("a table that follows itself") {
    tables[2].foreign_keys.push_back({"line_line", {3}, 3, {1}});
    rules.table_rules["public.line"].follow = {"public.line"};
    CHECK_THAT(view(3)->problem, Contains("cycle, as public.line follows public.line"));
  }
  SECTION("a parent that is not kept") {
    rules.exclude = {"public.shop"};
    CHECK_THAT(view(2)->problem, Contains("the sink does not keep public.shop"));
  }
  SECTION("keys that cannot be compared") {
    Column& column = tables[2].columns[1];
    const int flaw = GENERATE(0, 1, 2, 3);
    if (flaw == 0) column.kind = ValueKind::Other;
    if (flaw == 1) column.kind = ValueKind::Float64;
    if (flaw == 2) column.order = TextOrder::Opaque;
    if (flaw == 3) column.sent = false;
    CHECK_THAT(view(3)->problem, Contains("column parent") && Contains("cannot be compared"));
  }
}

}  // namespace
}  // namespace fanlog::test
