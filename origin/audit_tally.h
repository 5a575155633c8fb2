#pragma once

#include <map>
#include <utility>
#include <vector>

#include "origin/audit_planner.h"
#include "origin/routing.h"

namespace fanlog {

using AuditAnswers = std::vector<std::pair<Audience, AuditResult>>;

// Sums up one read of a table for each route of an audit: into digests, or into the rows of the ranges asked for.
class AuditTally final : public RouteOutput {
 public:
  // `most_bytes` limits the rows of one answer.
  AuditTally(const AuditJob& job, const Routing::Views& views, uint64_t rows_expected,
             size_t most_bytes = kMostAuditedRowBytes);

  void put(const Route& route, const Change& change) override;
  // Of a result's fields, the digests and rows are filled in. If all answers together need too much memory, some sinks
  // get none, and need another read. One sink at least gets its answer.
  AuditAnswers take(const std::vector<Route>& routes);

 private:
  // For the sinks of one route that ask the same.
  struct Share {
    Audience audience;
    AuditResult result;
    bool put_off = false;
  };

  struct Sum {
    RowHasher hasher;
    uint64_t rows = 0;
    // By the sorted ranges that are asked for.
    std::map<std::vector<uint32_t>, Share> shares;
  };

  Sum& sum_of(const Route& route);
  void add_row(Share& share, Row row);

  const AuditJob& job_;
  const Routing::Views& views_;
  size_t range_count_;
  size_t most_bytes_;
  size_t held_bytes_ = 0;
  std::map<const Route*, Sum> sums_;
  std::vector<Cell> cells_;
};

}  // namespace fanlog
