#pragma once

#include <map>
#include <vector>

#include "origin/audit_planner.h"
#include "origin/routing.h"

namespace fanlog {

// Sums up one read of a table for each route of an audit: into digests, or into the rows of the ranges asked for.
class AuditTally final : public RouteOutput {
 public:
  AuditTally(const AuditJob& job, const Routing::Views& views, uint64_t rows_expected);

  void put(const Route& route, const Change& change) override;
  // Of its fields, the digests and rows are filled in.
  AuditResult take(const Route& route);

 private:
  struct Sum {
    RowHasher hasher;
    uint64_t rows = 0;
    AuditResult result;
  };

  Sum& sum_of(const Route& route);

  const AuditJob& job_;
  const Routing::Views& views_;
  size_t range_count_;
  size_t row_bytes_ = 0;
  std::map<const Route*, Sum> sums_;
  std::vector<Cell> cells_;
};

}  // namespace fanlog
