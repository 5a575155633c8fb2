#include <catch2/catch.hpp>

#include "origin/load/load_planner.h"
#include "origin/postgres/snapshot/binary_row_batcher.h"
#include "origin/postgres/snapshot/copy_binary.h"
#include "origin/postgres/snapshot/copy_text.h"
#include "support/error.h"
#include "support/postgres/binary_format.h"

namespace fanlog {

using pg_source::parse_copy_line;

bool is_always_ready(const Table& /*table*/) { return true; }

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
  LoadPlanner planner(4);
  Instant now;
  const auto plan_later = [&] {
    CHECK(planner.plan(reports, scheme, now, is_always_ready).empty());
    return planner.plan(reports, scheme, now += std::chrono::seconds(1), is_always_ready);
  };
  const std::vector<LoadJob> jobs = plan_later();
  REQUIRE(jobs.size() == 2);
  CHECK(jobs[0].attempts == std::vector<uint64_t>{101, 103});
  CHECK(jobs[1].resume_token == "further on");
  CHECK(plan_later().empty());
  planner.give_back(jobs[1]);
  CHECK(plan_later().size() == 1);
}

TEST_CASE("a read begins at once if every sink has asked, and is binary only if all take that") {
  StreamScheme scheme;
  scheme.catalog.apply({.defined = {{.key = "t", .table = Table{.id = 1}}}});
  scheme.topology.nodes["a"].role = scheme.topology.nodes["b"].role = Role::Sink;
  const bool first_takes_binary = GENERATE(false, true);
  std::vector<NodeReport> reports{{.name = "a", .role = {.load_requests = {{1, 101, "", false, first_takes_binary}}}}};
  LoadPlanner planner(4);
  CHECK(planner.plan(reports, scheme, Instant(), is_always_ready).empty());
  reports.push_back({.name = "b", .role = {.load_requests = {{1, 102, "", false, true}}}});
  const std::vector<LoadJob> jobs = planner.plan(reports, scheme, Instant(), is_always_ready);
  REQUIRE(jobs.size() == 1);
  CHECK(jobs[0].takes_binary == first_takes_binary);
}

TEST_CASE("binary rows are batched without COPY's header and trailer, and a large one goes alone") {
  const auto row_of = [](const std::string& value) {
    std::string row;
    put_big_endian(row, uint16_t{1});
    put_big_endian(row, static_cast<uint32_t>(value.size()));
    return row + value;
  };
  const std::string header(pg::kBinaryCopyHeader);
  const std::string trailer(pg::kBinaryCopyTrailer);
  const std::string large = row_of(std::string(200'000, 'x'));
  // Each of the three connections that share this range sends a header and a trailer, and the last has no row.
  std::vector<std::string> messages{header + row_of("a"), trailer, header + row_of("b"), large, trailer,
                                    header + trailer};
  size_t taken = 0;
  const auto next = [&] {
    return taken < messages.size() ? std::optional(std::span(messages[taken++])) : std::nullopt;
  };
  pg_source::BinaryRowBatcher batcher({{1, 25}});
  CHECK(batcher.next(1000, next)->bytes == row_of("a") + row_of("b"));
  CHECK(pg_source::split_binary_row(batcher.last_row()) == std::vector<std::string_view>{"b"});
  CHECK((batcher.next(1000, next)->bytes == large));
  CHECK(batcher.next(1000, next) == nullptr);
  CHECK_THROWS_AS(pg_source::binary_row_in(row_of("a"), 2), Error);
}

TEST_CASE("a sink that asks twice for one table is in the audience once") {
  StreamScheme scheme;
  scheme.catalog.apply({.defined = {{.key = "t", .table = Table{.id = 1}}}});
  const std::vector<NodeReport> reports{{.name = "a", .role = {.load_requests = {{1, 101}, {1, 102}}}}};
  LoadPlanner planner(4);
  CHECK(planner.plan(reports, scheme, Instant(), is_always_ready).empty());
  const std::vector<LoadJob> jobs = planner.plan(reports, scheme, Instant() + std::chrono::seconds(1), is_always_ready);
  REQUIRE(jobs.size() == 1);
  CHECK(jobs[0].audience == Audience{sink_id("a")});
  CHECK(jobs[0].attempts == std::vector<uint64_t>{101, 102});
}

TEST_CASE("a newer request replaces the one that is being served, and a busy sink only joins the reads of others") {
  StreamScheme scheme;
  scheme.catalog.apply({.defined = {{.key = "t", .table = Table{.id = 1}}}});
  std::vector<NodeReport> reports{{.name = "a", .parent = "hq", .role = {.load_requests = {{1, 101}}}},
                                  {.name = "b"},
                                  {.name = "hq", .queue_limit_bytes = 1000}};
  LoadPlanner planner(1);
  Instant now;
  const auto plan = [&] {
    planner.plan(reports, scheme, now, is_always_ready);
    return planner.plan(reports, scheme, now += std::chrono::seconds(1), is_always_ready);
  };
  const LoadJob first = plan().at(0);

  // A sink that restarts is silent for a while, and then makes the same request.
  reports[0].role.load_requests.clear();
  CHECK(plan().empty());
  reports[0].role.load_requests = {{1, 101}};
  CHECK(plan().empty());
  CHECK(planner.still_asking(first) == Audience{sink_id("a")});

  reports[0].role.load_requests = {{1, 102}};
  CHECK(plan().empty());
  CHECK(planner.still_asking(first).empty());

  reports[1].role.load_requests = {{1, 201}};
  SECTION("the queues have room") { CHECK(plan().at(0).attempts == std::vector<uint64_t>{102, 201}); }
  SECTION("a queue is crowded") {
    reports[2].queue_bytes = 500;
    CHECK(plan().at(0).attempts == std::vector<uint64_t>{201});
    planner.end_lane(first.audience);
    CHECK(plan().at(0).attempts == std::vector<uint64_t>{102});
  }
}

}  // namespace fanlog
