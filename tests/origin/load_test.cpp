#include <catch2/catch.hpp>

#include "origin/load/load_planner.h"
#include "origin/postgres/snapshot/copy_text.h"
#include "support/error.h"

namespace fanlog {

using pg_source::parse_copy_line;

TEST_CASE("COPY's text is split into exact values") {
  std::string line;
  std::vector<Cell> cells;
  const auto parse = [&](const char* text, size_t count) { parse_copy_line(line = text, count, cells); };
  parse("a\\tb\\\\\t\\N\t\\\\N\t\n", 4);
  CHECK(cells == std::vector<Cell>{Cell::value("a\tb\\"), Cell::null(), Cell::value("\\N"), Cell::value("")});
  parse("\n", 1);
  CHECK(cells == std::vector<Cell>{Cell::value("")});
  parse("\n", 0);
  CHECK(cells.empty());
  CHECK_THROWS_AS(parse("a\tb\n", 1), Error);
}

TEST_CASE("sinks that ask together share one read, and a wish is served once") {
  StreamScheme scheme;
  scheme.catalog.apply({.defined = {{.key = "t", .table = Table{.id = 1}}}});
  const std::vector<NodeReport> reports{{.name = "a", .role = {.load_requests = {{1, 101}, {2, 102}}}},
                                        {.name = "b", .role = {.load_requests = {{1, 103}}}},
                                        {.name = "c", .role = {.load_requests = {{1, 104, "further on"}}}}};
  LoadPlanner planner;
  Instant now;
  const auto plan_later = [&] {
    CHECK(planner.plan(reports, scheme, now).empty());
    return planner.plan(reports, scheme, now += std::chrono::seconds(1));
  };
  const std::vector<LoadJob> jobs = plan_later();
  REQUIRE(jobs.size() == 2);
  CHECK(jobs[0].attempts == std::vector<uint64_t>{101, 103});
  CHECK(jobs[1].resume_token == "further on");
  CHECK(plan_later().empty());
  planner.give_back(jobs[1]);
  CHECK(plan_later().size() == 1);
}

TEST_CASE("a sink that asks twice for one table is in the audience once") {
  StreamScheme scheme;
  scheme.catalog.apply({.defined = {{.key = "t", .table = Table{.id = 1}}}});
  const std::vector<NodeReport> reports{{.name = "a", .role = {.load_requests = {{1, 101}, {1, 102}}}}};
  LoadPlanner planner;
  CHECK(planner.plan(reports, scheme, Instant()).empty());
  const std::vector<LoadJob> jobs = planner.plan(reports, scheme, Instant() + std::chrono::seconds(1));
  REQUIRE(jobs.size() == 1);
  CHECK(jobs[0].audience == Audience{sink_id("a")});
  CHECK(jobs[0].attempts == std::vector<uint64_t>{101, 102});
}

}  // namespace fanlog
