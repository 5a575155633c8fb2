// Text search objects, operator classes, base types, materialized views, rules and comments, where no event trigger
// tells of them and where their ids change. The scripts are those of tests/ddl.
#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"
#include "tests/harness/paths.h"

namespace fanlog::test {
namespace {

// The scripts' first paragraphs together, then their second ones, and so on.
std::vector<std::string> read_steps() {
  std::vector<std::string> steps;
  for (const char* name : {"search.sql", "classes.sql", "extras.sql"}) {
    const std::string script = contents_of(source_dir() / "tests/ddl/migrations" / name) + '\n';
    for (size_t at = 0, step = 0; at < script.size(); ++step) {
      const size_t end = script.find("\n\n", at) + 2;
      if (step == steps.size()) steps.emplace_back();
      steps[step] += script.substr(at, end - at);
      at = end;
    }
  }
  return steps;
}

TEST_CASE("polling finds every change of the rarer kinds of object", "[slow]") {
  SmallTree small;
  small.tree.node("hq").settings = "ddl = \"poll\"";
  small.start_with("CREATE TABLE first (id int PRIMARY KEY)");
  for (const std::string& step : read_steps()) {
    INFO(step);
    small.source.sql(step);
    small.require_copies_equal();
  }
  CHECK(small.source.sql("SELECT count(*) FROM pg_event_trigger") == "0");
}

TEST_CASE("the rarer kinds of object stay the same objects through a promotion", "[slow]") {
  constexpr const char* kIds = R"(
      SELECT oid FROM (SELECT oid FROM pg_ts_config UNION ALL SELECT oid FROM pg_ts_dict UNION ALL SELECT oid FROM pg_opclass
                       UNION ALL SELECT oid FROM pg_amop UNION ALL SELECT oid FROM pg_rewrite
                       UNION ALL SELECT oid FROM pg_statistic_ext UNION ALL SELECT 'tag'::regtype) objects
      WHERE oid >= 16384 ORDER BY 1)";
  const std::vector<std::string> steps = read_steps();
  ScratchDatabase hq(PostgresServer::shared());
  ScratchDatabase paris(target_server());
  ScratchDatabase third(target_server());
  Tree tree;
  tree.add_origin("hq", hq.url());
  tree.add_sink("paris", "hq", paris.url()).settings = fmt::format("address = \"127.0.0.1:{}\"", free_port());
  tree.add_sink("third", "hq", third.url());
  hq.sql(steps.front());
  tree.start();
  tree.wait();
  const std::string ids = third.sql(kIds);
  tree.run({"promote", "paris"});
  tree.wait();
  CHECK(third.sql(kIds) == ids);
  for (size_t step = 1; step < steps.size(); ++step) {
    INFO(steps[step]);
    paris.sql(steps[step]);
    tree.wait();
    require_equal(paris, third);
    require_equal(paris, hq);
  }
}

}  // namespace
}  // namespace fanlog::test
