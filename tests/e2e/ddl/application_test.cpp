// A real application's migrations. `tools/dev test --application` fetches it and runs these.
#include <catch2/catch.hpp>

#include "tests/e2e/rig/seeds.h"
#include "tests/harness/paths.h"

namespace fanlog::test {
namespace {

// Runs steps of tests/application/wagtail_site.py as the role `wagtail`.
void run_wagtail(const Database& database, const Tree::Words& steps) {
  Command command{.words = {source_dir() / "build/application/bin/python",
                            source_dir() / "tests/application/wagtail_site.py", database.url("wagtail")}};
  command.words.insert(command.words.end(), steps.begin(), steps.end());
  output_of(command);
}

int64_t count_tables(const Database& database) {
  return Session(database).number("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'");
}

void migrate_wagtail(const std::string& ddl) {
  PostgresServer sources;
  SmallTree small(sources);
  small.source.sql(R"(CREATE ROLE wagtail LOGIN REPLICATION; ALTER DATABASE :"DBNAME" OWNER TO wagtail;
                      ALTER SCHEMA public OWNER TO wagtail)");
  small.tree.add_origin("hq", small.source.url(ddl == "poll" ? "wagtail" : "postgres")).settings =
      "ddl = \"" + ddl + '"';
  small.tree.start();
  small.tree.wait();
  CHECK(small.source.sql("SELECT EXISTS (TABLE pg_event_trigger)") == (ddl == "poll" ? "f" : "t"));

  run_wagtail(small.source, {"forward", "edit"});
  require_copies_equal_or_halt(small);
  const int64_t tables = count_tables(small.pg);
  CHECK(tables > 50);
  CHECK(small.on_targets("SELECT count(*) FROM wagtailcore_page WHERE title LIKE '%(revised)'") == "5");

  run_wagtail(small.source, {"back"});
  require_copies_equal_or_halt(small);
  CHECK(count_tables(small.pg) == 1);

  run_wagtail(small.source, {"forward", "edit"});
  require_copies_equal_or_halt(small);
  CHECK(count_tables(small.pg) == tables);
}

TEST_CASE("Wagtail migrates forward, back and forward again", "[.][application]") {
  SECTION("triggers") { migrate_wagtail("triggers"); }
  SECTION("poll") { migrate_wagtail("poll"); }
}

}  // namespace
}  // namespace fanlog::test
