#include "origin/audit/audit_tally.h"

#include <catch2/catch.hpp>

namespace fanlog {

TEST_CASE("one sink's large difference costs no sibling its rows") {
  constexpr size_t kMostBytes = 2000;
  constexpr uint32_t kRanges = 64;
  const Column column{.id = 1};
  const auto view = std::make_shared<const TableView>(TableView{.cells = {{&column}}});
  // Sink 0 asks for every range, and each of the others for one.
  AuditJob job{.range_count = kRanges};
  for (uint32_t range = 0; range < kRanges; ++range) {
    job.requests[0].ranges.push_back(range);
    job.requests[SinkId(range + 1)].ranges = {range};
  }
  std::string all_rows;
  size_t answered_bytes = 0;
  int reads = 0;
  for (; !job.requests.empty() && reads < 20; ++reads) {
    std::vector<Route> routes(1);
    Routing::Views views;
    for (const auto& [sink, request] : job.requests) {
      routes[0].audience.push_back(sink);
      views.emplace_back(sink, view);
    }
    AuditTally tally(job, views, 0, kMostBytes);
    all_rows.clear();
    for (int number = 0; number < 3000; ++number) {
      std::string row;
      put_cell(row, Cell::value(std::to_string(number)));
      put_sized(all_rows, row);
      tally.put(routes[0], {Operation::Insert, {}, row});
    }
    for (const auto& [audience, result] : tally.take(routes)) {
      CHECK(result.too_many_rows == (audience == Audience{0}));
      answered_bytes += result.rows.size();
      job.requests.erase(audience.at(0));
    }
  }
  CHECK(job.requests.empty());
  CHECK(answered_bytes == all_rows.size());
  // Together, the answers are more than the origin holds at once.
  CHECK(reads > 1);
}

}  // namespace fanlog
