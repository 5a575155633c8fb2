#include "origin/audit_tally.h"

#include <algorithm>
#include <bit>

#include "scheme/rules/hasher.h"

namespace fanlog {
namespace {

// A digest is 8 bytes, so digests cost a sixteenth of a byte a row, and a differing row brings about this many others.
constexpr uint64_t kRowsInRange = 128;
constexpr uint64_t kMostRanges = uint64_t{1} << 18U;

size_t ranges_for(uint64_t rows) { return std::bit_ceil(std::clamp<uint64_t>(rows / kRowsInRange, 1, kMostRanges)); }

}  // namespace

AuditTally::AuditTally(const AuditJob& job, const Routing::Views& views, uint64_t rows_expected)
    : job_(job), views_(views), range_count_(job.range_count != 0 ? job.range_count : ranges_for(rows_expected)) {}

AuditTally::Sum& AuditTally::sum_of(const Route& route) {
  auto found = sums_.find(&route);
  if (found != sums_.end()) return found->second;
  const auto view =
      std::find_if(views_.begin(), views_.end(), [&](const auto& one) { return one.first == route.audience.front(); });
  Sum& sum = sums_.emplace(&route, Sum{.hasher = hasher_for(*view->second)}).first->second;
  if (job_.range_count == 0) sum.result.digests.resize(range_count_);
  return sum;
}

void AuditTally::put(const Route& route, const Change& change) {
  Sum& sum = sum_of(route);
  unpack(change.after, cells_);
  const auto range = static_cast<uint32_t>(sum.hasher.key_hash(cells_) & (range_count_ - 1));
  ++sum.rows;
  if (job_.range_count == 0) {
    sum.result.digests[range] += sum.hasher.row_hash(cells_);
  } else if (job_.ranges.contains(range)) {
    row_bytes_ += change.after.size();
    sum.result.too_many_rows |= row_bytes_ > kMostAuditedRowBytes;
    if (!sum.result.too_many_rows) put_sized(sum.result.rows, change.after);
  }
}

AuditResult AuditTally::take(const Route& route) {
  Sum& sum = sum_of(route);
  std::vector<uint64_t>& digests = sum.result.digests;
  // The route may have fewer rows than the table was thought to have.
  const size_t count = std::min(digests.size(), ranges_for(sum.rows));
  for (size_t range = count; range < digests.size(); ++range) digests[range & (count - 1)] += digests[range];
  digests.resize(count);
  if (sum.result.too_many_rows) sum.result.rows.clear();
  return std::move(sum.result);
}

}  // namespace fanlog
