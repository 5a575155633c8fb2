#include "sink/sql/ddl/plan.h"

#include <array>
#include <catch2/catch.hpp>

#include "sink/sqlite/dialect.h"
#include "tests/sqlite/rig.h"

namespace fanlog::test {
namespace {

// A target that exists only as facts.
struct PlanRig {
  void has_built(TableId id, const std::string& name, bool released = false) {
    built[id] = {.live = {name}, .released = released};
    objects[name] = "table";
  }

  // Returns the steps as text, for a source that has just these tables.
  std::string plan(const std::vector<Table>& tables) const {
    constexpr std::array kActions = {"drop", "release", "forget", "rename", "create", "adopt", "follow", "view"};
    Catalog catalog;
    define(catalog, tables);
    const Shape shape = project(catalog, {}, rules);
    std::map<std::string, TableId> claims;
    std::set<TableId> scope;
    for (const auto& [id, view] : shape.tables) claims[sql::table_name(*view)] = *scope.insert(id).first;
    for (const auto& entry : built) scope.insert(entry.first);
    Texts steps;
    for (const sql::Step& step :
         sql::plan_tables({sqlite::dialect(), "till.db", "till", built, claims, objects, others}, shape, scope)) {
      const std::string name = step.text.starts_with("_fanlog_aside") ? "aside" : step.text;
      steps.push_back(fmt::format("{} {}{}{}", kActions.at(static_cast<size_t>(step.action)), step.table,
                                  name.empty() ? "" : " " + name, step.has_lost_rows ? " anew" : ""));
    }
    return join(steps, ", ");
  }

  Rules rules;
  std::map<TableId, sql::Built> built;
  std::map<std::string, std::string> objects;
  std::map<std::string, std::string> others;
};

TEST_CASE("a plan frees every name before it is taken") {
  PlanRig rig;
  rig.has_built(1, "a");
  rig.has_built(2, "b");
  CHECK(rig.plan({notes(1, "b"), notes(2, "a")}) ==
        "rename 1 aside, rename 2 aside, rename 1 b, rename 2 a, follow 1, follow 2");
  CHECK(rig.plan({notes(1, "b"), notes(3, "a")}) == "drop 2, rename 1 aside, rename 1 b, follow 1, create 3");
  CHECK(rig.plan({notes(1, "a"), notes(2, "c")}) == "rename 2 c, follow 1, follow 2");
}

TEST_CASE("a plan never drops or renames a table that is no longer the sink's") {
  PlanRig rig;
  rig.has_built(1, "a", true);
  CHECK(rig.plan({}) == "forget 1");
  rig.others["a"] = "second";
  CHECK(rig.plan({notes(1, "b")}) == "create 1 anew");
  CHECK_THROWS_WITH(rig.plan({notes(1, "a")}), Catch::Contains("belongs to sink second"));
}

TEST_CASE("a plan forgets a released table whose name goes to another") {
  PlanRig rig;
  rig.has_built(1, "a");
  rig.rules.exclude = {"public.old"};
  CHECK(rig.plan({notes(1, "old")}) == "release 1");
  CHECK(rig.plan({notes(1, "old"), notes(2, "a")}) == "release 1, adopt 2, forget 1");
}

}  // namespace
}  // namespace fanlog::test
