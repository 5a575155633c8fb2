#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

TEST_CASE_METHOD(SmallTree, "teardown finds a sink that has left the topology, and suggests no other", "[commands]") {
  // This role may not quiet triggers, so the sink withholds the foreign key until its teardown.
  const std::string role = "leaving_" + pg.name();
  pg.sql(fmt::format("CREATE ROLE {0} LOGIN; ALTER DATABASE {1} OWNER TO {0}", role, pg.name()));
  tree.add_sink("pg", "hub", pg.url(role + ":swordfish"));
  const SqliteFile spare = sqlite_file("spare");
  tree.add_sink("spare", "hub", spare.url());
  const std::filesystem::path lines = tree.folder() / "lines";
  tree.add_sink("feed", "hub", "jsonl:" + lines.string());
  start_with("CREATE TABLE a (id int PRIMARY KEY, up int REFERENCES a); INSERT INTO a VALUES (1, 1)");
  const std::string whole_file = contents_of(tree.file());
  for (const char* sink : {"pg", "lite", "spare", "feed"}) {
    tree.stop(sink);
    tree.remove(sink);
  }
  tree.add_sink("late", "hub", sqlite_file("late").url());
  tree.activate();
  const std::string own_tables = "SELECT count(*) FROM sqlite_schema WHERE name GLOB '_fanlog_*'";

  for (const char* typo : {"lat", "hqq", "../data/lite"}) {
    const Outcome refusal = tree.call({"teardown", typo});
    CHECK(refusal.status == 2);
    CHECK_THAT(refusal.said(), !Contains("Did you mean") && !Contains("late") && !Contains("hub"));
  }
  CHECK(tree.call({"teardown", "late", "--target", lite.url()}).status == 2);
  CHECK_THAT(tree.call({"teardown", "lit", "--target", lite.url()}).err, Contains("nothing was changed"));
  CHECK_THAT(tree.call({"teardown", "fed", "--target", "jsonl:lines"}).err, Contains("belongs to the sink feed"));
  REQUIRE(lite.sql(own_tables) != "0");
  REQUIRE(std::filesystem::exists(lines / ".fanlog"));

  // These two have noted their targets in their folders.
  for (const char* sink : {"lite", "feed"}) tree.run({"teardown", sink});
  CHECK(lite.sql(own_tables) == "0");
  require_equal(source, lite);
  CHECK_FALSE(std::filesystem::exists(lines / ".fanlog"));
  CHECK_THAT(tree.call({"teardown", "lite"}).err, Contains("nothing was changed"));

  // A target that holds a password is not noted.
  CHECK_THAT(tree.call({"teardown", "pg"}).err, Contains("--target URL"));
  CHECK_THAT(tree.run({"teardown", "pg", "--target", pg.url(role)}), Contains("Created the foreign keys"));
  CHECK(pg.sql("SELECT to_regnamespace('fanlog') IS NULL") == "t");
  require_equal(source, pg);

  // Here the file has the sink, and the running topology does not.
  put_contents(tree.file(), whole_file);
  tree.run({"teardown", "spare"});
  CHECK(spare.sql(own_tables) == "0");
}

}  // namespace
}  // namespace fanlog::test
