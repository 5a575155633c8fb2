#include <catch2/catch.hpp>
#include <random>

#include "tests/rules/sketch.h"

namespace fanlog::test {
namespace {

using Catch::Contains;
using Kind = ValueKind;

Table orders(TableId id = 1, const std::string& name = "orders") {
  return sketch_table(id, name, {{"id", Kind::Integer}, {"store", Kind::Integer}, {"card", Kind::Text}});
}

Rules rule_for(const std::string& table, const TableRule& rule) { return {.table_rules = {{table, rule}}}; }

// Also checks that following the catalog gives what starting anew does.
struct Follower {
  explicit Follower(Rules sink_rules, Rules origin_rules = {})
      : sink(std::move(sink_rules)), origin(std::move(origin_rules)) {}

  static std::string outline(const Shape& of) {
    std::vector<std::string> tables;
    for (const auto& [id, view] : of.tables) {
      std::vector<std::string> names;
      for (const TableView::Kept& kept : view->columns) names.push_back(kept.name);
      tables.push_back(std::to_string(id) + ':' + view->name.text() + '(' + join(names, ",") + ')' +
                       (view->filter ? "?" : "") + (view->problem.empty() ? "" : "!"));
    }
    return join(tables, " ");
  }

  std::string after(const std::vector<Table>& tables) {
    define(catalog, tables);
    shape = project(catalog, origin, sink, &shape);
    CHECK(outline(shape) == outline(project(catalog, origin, sink)));
    return outline(shape);
  }

  Rules sink;
  Rules origin;
  Catalog catalog;
  Shape shape;
};

TEST_CASE("tables are chosen by the names that they have had") {
  Follower follower({.tables = {"public.a*"}, .exclude = {"public.*_tmp", "public.a_secret"}},
                    {.exclude = {"public.a5"}});
  const auto table = [](TableId id, const std::string& name) { return sketch_table(id, name, {}, {}); };
  CHECK(follower.after({table(1, "a"), table(2, "b"), table(3, "a_tmp"), table(4, "a_secret"), table(5, "a5")}) ==
        "1:public.a()");
  CHECK(follower.shape.partial);
  CHECK(follower.after({table(1, "z"), table(2, "ab"), table(3, "a3"), table(4, "a4"), table(5, "a6")}) ==
        "1:public.z() 2:public.ab() 3:public.a3()");
  CHECK(follower.after({table(1, "z_tmp")}) == "2:public.ab() 3:public.a3()");
  CHECK_FALSE(project(follower.catalog, {.tables = {"*"}}, {}).partial);
}

TEST_CASE("partitions follow their ancestors' rules") {
  Rules rules = rule_for("public.orders", {.rename = "sales", .where = "store = 1", .exclude_columns = {"card"}});
  rules.tables = {"public.orders"};
  Follower follower(rules);
  Table parent = orders();
  parent.holds_rows = false;
  follower.after({parent});
  parent.columns[1].name = "shop";
  parent.columns[2].name = "pan";
  follower.after({parent});

  Table young = sketch_table(2, "p", {{"pan", Kind::Text}, {"shop", Kind::Integer}, {"id", Kind::Integer}}, {3});
  CHECK(follower.after({young}) == "1:public.sales(id,shop)?");
  young.partition_of = 1;
  CHECK(follower.after({young}) == "1:public.sales(id,shop)? 2:public.p(shop,id)?");
  CHECK(follower.shape.tables.at(2)->key == std::vector<size_t>{1});
  CHECK(follower.shape.tables.at(2)->awaits_old_rows);
  CHECK_FALSE(follower.shape.tables.at(1)->awaits_old_rows);
  CHECK(project(follower.catalog, {}, {.exclude = {"public.orders"}}).tables.empty());
}

TEST_CASE("a detached partition keeps its ancestors' rules") {
  Rules rules = rule_for("public.orders", {.rename = "sales", .where = "store = 1", .exclude_columns = {"card"}});
  rules.tables = {"public.orders"};
  Follower follower(rules);
  Table root = orders();
  follower.after({root});
  root.name.name = "bills";
  root.columns[1].name = "shop";
  root.columns[2].name = "pan";
  follower.after({root});
  Table middle = sketch_table(2, "m", {{"pan", Kind::Text}, {"shop", Kind::Integer}, {"id", Kind::Integer}}, {3});
  middle.partition_of = 1;
  Table leaf = middle;
  leaf.id = 3;
  leaf.name.name = "l";
  leaf.partition_of = 2;
  const std::string all = "1:public.sales(id,shop)? 2:public.m(shop,id)? 3:public.l(shop,id)?";
  CHECK(follower.after({middle, leaf}) == all);
  const std::string identity = follower.shape.tables.at(3)->filter_identity;

  const bool leaf_first = GENERATE(false, true);
  for (Table* detached : {leaf_first ? &leaf : &middle, leaf_first ? &middle : &leaf}) {
    detached->partition_of = 0;
    CHECK(follower.after({*detached}) == all);
  }
  undefine(follower.catalog, 1);
  undefine(follower.catalog, 2);
  leaf.columns[0].name = "number";
  CHECK(follower.after({leaf}) == "3:public.l(shop,id)?");
  CHECK(follower.shape.tables.at(3)->filter_identity == identity);
  CHECK(project(follower.catalog, {}, {.exclude = {"public.orders"}}).tables.empty());
  CHECK(project(follower.catalog, {}, {.exclude = {"public.ord*"}}).tables.size() == 1);
}

TEST_CASE("no rename leaks an excluded column") {
  Follower follower(rule_for("public.orders", {.exclude_columns = {"card", "pin"}}));
  Table table = orders();
  CHECK(follower.after({table}) == "1:public.orders(id,store)");
  table.columns[2].name = "pan";
  table.name = {"shop", "sales"};
  table.columns.push_back({.id = 4, .name = "card"});
  CHECK(follower.after({table}) == "1:shop.sales(id,store)");
  table.columns[3].name = "other";
  CHECK(follower.after({table, orders(2)}) == "1:shop.sales(id,store) 2:public.orders(id,store)");
}

TEST_CASE("where and rename_columns stay with the column that had the name first") {
  Follower follower(rule_for("public.orders", {.where = "store = 1", .rename_columns = {{"store", "shop"}}}));
  Table table = orders();
  follower.after({table});
  const std::string identity = follower.shape.tables.at(1)->filter_identity;
  table.columns[1].name = "old_store";
  table.columns.push_back({.id = 4, .name = "store", .kind = Kind::Integer});
  CHECK(follower.after({table}) == "1:public.orders(id,shop,card,store)?");
  CHECK(follower.shape.tables.at(1)->filter_identity == identity);
  CHECK_THAT(join(rule_warnings(follower.shape, follower.sink), "\n"), Contains("now called old_store"));
  table.columns[3].name = "newer";
  CHECK(follower.after({table}) == "1:public.orders(id,shop,card,newer)?");

  table.id = 2;
  table.columns[1].former_names = {"first", "store"};
  table.columns[3].former_names = {"store"};
  follower.after({table});
  undefine(follower.catalog, 1);
  follower.after({});
  CHECK_THAT(follower.shape.tables.at(2)->problem, Contains("both once called store"));
}

TEST_CASE("rename goes to the present holder of a name") {
  Rules rules = rule_for("public.orders", {.rename = "sales"});
  rules.rename_schemas = {{"public", "eu"}};
  rules.table_rules["public.far"] = {.rename = "there.near"};
  Follower follower(rules);
  const auto table = [](TableId id, const std::string& name) { return sketch_table(id, name, {}, {}); };
  CHECK(follower.after({table(2, "orders"), table(3, "far")}) == "2:eu.sales() 3:there.near()");
  CHECK(follower.after({table(2, "orders_old")}) == "2:eu.sales() 3:there.near()");
  CHECK(follower.after({table(1, "orders")}) == "1:eu.sales() 2:eu.orders_old() 3:there.near()");
}

TEST_CASE("one target name for two is a problem while it lasts") {
  Follower follower(rule_for("public.orders", {.rename = "sales"}));
  follower.after({orders()});
  CHECK(follower.after({orders(2, "sales")}) == "1:public.sales(id,store,card)! 2:public.sales(id,store,card)!");
  CHECK_THAT(follower.shape.tables.at(1)->problem, Contains("public.orders and public.sales"));
  undefine(follower.catalog, 2);
  CHECK(follower.after({}) == "1:public.sales(id,store,card)");
  CHECK_THAT(project(follower.catalog, {}, rule_for("public.orders", {.rename_columns = {{"card", "id"}}}))
                 .tables.at(1)
                 ->problem,
             Contains("both be called id"));
}

TEST_CASE("a view awaits old rows only if its rules need them") {
  Catalog catalog;
  Table table = orders();
  define(catalog, {table});
  const auto view = [&](const TableRule& rule) {
    return project(catalog, {}, rule_for("public.orders", rule)).tables.at(1);
  };
  CHECK_FALSE(view({.exclude_columns = {"store"}})->awaits_old_rows);
  CHECK_FALSE(view({.where = "id > 5", .exclude_columns = {"card"}})->awaits_old_rows);
  CHECK(view({.where = "id > 5"})->awaits_old_rows);
  CHECK(view({.where = "store = 5", .exclude_columns = {"card"}})->awaits_old_rows);
  CHECK(view({.exclude_columns = {"id"}})->awaits_old_rows);
  CHECK(view({.exclude_columns = {"id"}})->key.empty());
  table.logs_old_rows = true;
  define(catalog, {table});
  CHECK(view({.where = "store = 5", .exclude_columns = {"id"}})->flows());
}

TEST_CASE("a view that did not change keeps its pointer") {
  Follower follower(rule_for("public.broken", {.where = "nothing = 1"}));
  follower.after({orders(), orders(2, "broken"), orders(3, "moving")});
  const Shape before = follower.shape;
  follower.after({orders(3, "moved")});
  CHECK(follower.shape.tables.at(1) == before.tables.at(1));
  CHECK(follower.shape.tables.at(2) == before.tables.at(2));
  CHECK(follower.shape.tables.at(3) != before.tables.at(3));
}

TEST_CASE("following random changes gives the shape that starting anew does") {
  Rules rules{.exclude = {"public.e"}, .rename_schemas = {{"other", "public"}}};
  rules.table_rules = {{"public.a", {.rename = "b"}}, {"public.c", {.rename = "d", .exclude_columns = {"card"}}}};
  Follower follower(rules);
  std::mt19937 random(1);
  TableId next_id = 1;
  for (int step = 0; step < 1000; ++step) {
    const TableId id = random() % 4 == 0 ? next_id++ : next_id - random() % std::min<uint64_t>(next_id, 8);
    if (follower.catalog.tables().size() > 4 + random() % 8) {
      undefine(follower.catalog, follower.catalog.tables().begin()->first);
      follower.after({});
      continue;
    }
    Table table = orders(id, std::string(1, static_cast<char>('a' + random() % 8)));
    if (random() % 3 == 0) table.name.schema = "other";
    if (random() % 3 == 0) table.partition_of = id - std::min<uint64_t>(id, 1 + random() % 3);
    follower.after({table});
  }
}

TEST_CASE("rules that match nothing are warned of") {
  Rules rules = rule_for("public.orders", {.exclude_columns = {"card", "crad"}, .rename_columns = {{"stor", "s"}}});
  rules.table_rules["public.odrers"] = {};
  rules.tables = {"public.*", "orders"};
  Follower follower(rules);
  CHECK(follower.after({orders()}) == "1:public.orders(id,store)");
  const std::vector<std::string> warnings = rule_warnings(follower.shape, rules);
  CHECK(warnings.size() == 4);
  CHECK_THAT(join(warnings, "\n"),
             Contains("crad") && Contains("stor,") && Contains("odrers") && Contains("has orders"));
}

}  // namespace
}  // namespace fanlog::test
