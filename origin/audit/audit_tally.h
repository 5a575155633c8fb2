#pragma once

#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "origin/audit/audit_planner.h"
#include "origin/stream/routing.h"

namespace fanlog {

using AuditAnswers = std::vector<std::pair<Audience, AuditResult>>;

// Sums up one read of a table for each route of an audit: into digests, or into the rows of the ranges asked for.
class AuditTally final : public RouteOutput {
 public:
  // `most_bytes` limits the rows of one answer.
  AuditTally(const AuditJob& job, const Routing::Views& views, uint64_t rows_expected,
             size_t most_bytes = kMostAuditedRowBytes);

  // Call this before the first row. At each `put`, `values` must have the row's value of each of `columns`.
  void add_generated(std::vector<GeneratedColumn> columns, const std::vector<Cell>& values);
  void put(const Route& route, const Change& change) override;
  // Only the digests and rows of each result are filled in. If all answers together need too much memory, some sinks
  // get none, and need another read. One sink at least gets its answer.
  AuditAnswers take(const std::vector<Route>& routes);

 private:
  // The answer that is shared by those sinks of one route that made the same request.
  struct Share {
    Audience audience;
    AuditResult result;
    GeneratedDigests generated;
    bool put_off = false;
  };

  struct Question {
    // They are sorted.
    std::vector<uint32_t> ranges;
    // Indexes into `generated_`.
    std::vector<size_t> generated;

    bool operator<(const Question& other) const {
      return std::tie(ranges, generated) < std::tie(other.ranges, other.generated);
    }
  };

  // The sinks of one route whose rows are hashed alike.
  struct Sum {
    RowHasher hasher;
    uint64_t rows = 0;
    std::map<Question, Share> shares;
  };

  const TableView& view_of(SinkId sink) const;
  Question question_of(SinkId sink) const;
  std::vector<Sum>& sums_of(const Route& route);
  void add_to(Sum& sum, Row row);
  void add_row(Share& share, Row row);

  const AuditJob& job_;
  const Routing::Views& views_;
  size_t range_count_;
  size_t most_bytes_;
  size_t held_bytes_ = 0;
  std::map<const Route*, std::vector<Sum>> sums_;
  std::vector<Cell> cells_;
  std::vector<GeneratedColumn> generated_;
  const std::vector<Cell>* generated_values_ = nullptr;
};

}  // namespace fanlog
