#pragma once

#include <string>
#include <vector>

#include "scheme/audit.h"
#include "scheme/frames/section.h"
#include "scheme/rules/shape.h"
#include "sink/target/stored_rows.h"

namespace fanlog {

// How a table on the target differed from the source's, at the source's snapshot.
struct Difference {
  uint64_t rows_read = 0;
  // A comparison of digests gives the ranges that differ.
  std::vector<uint32_t> ranges;
  // A comparison of rows gives those that only the target has, and those that only the source has.
  std::vector<std::string> surplus;
  std::vector<std::string> lacking;
  bool too_many_rows = false;
  // If the digests of all else are equal, this names the generated columns that differ.
  std::vector<std::string> generated;

  bool empty() const {
    return ranges.empty() && surplus.empty() && lacking.empty() && !too_many_rows && generated.empty();
  }
};

// The scan is of the audit's point, and the source was read a moment later. `since_point` are the table's changes after
// the point: those that the source's snapshot saw are laid over the scanned rows, so that both sides show one moment.
Difference compare_table(const TableView& view, RowScan& scan, const std::vector<RowSection>& since_point,
                         const AuditRequest& request, const AuditResult& source);

// Puts the difference into words, and names its first rows.
AuditFinding describe_difference(const TableView& view, const Difference& difference);

// What brings the differing rows to where the live lane is now: the source's rows, then their changes since. Rows whose
// keys have changed since are left alone. The changes point into the difference and the sections.
std::vector<Change> plan_repair(const TableView& view, const Difference& difference,
                                const std::vector<RowSection>& since_point, const Snapshot& snapshot);

}  // namespace fanlog
