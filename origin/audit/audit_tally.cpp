#include "origin/audit/audit_tally.h"

#include <algorithm>
#include <bit>

#include "scheme/rules/hasher.h"

namespace fanlog {
namespace {

// This trades two costs. A range's digest is 8 bytes, or a sixteenth of a byte a row, and one differing row has its
// whole range sent.
constexpr uint64_t kRowsInRange = 128;
constexpr uint64_t kMostRanges = uint64_t{1} << 18U;
constexpr size_t kMostFullAnswersHeld = 4;

size_t ranges_for(uint64_t rows) { return std::bit_ceil(std::clamp<uint64_t>(rows / kRowsInRange, 1, kMostRanges)); }

// Merges digests into fewer ranges if the route has fewer rows than the table's estimate promised.
void fold(std::vector<uint64_t>& digests, uint64_t rows) {
  const size_t count = std::min(digests.size(), ranges_for(rows));
  for (size_t range = count; range < digests.size(); ++range) digests[range & (count - 1)] += digests[range];
  digests.resize(count);
}

}  // namespace

AuditTally::AuditTally(const AuditJob& job, const Routing::Views& views, uint64_t rows_expected, size_t most_bytes)
    : job_(job),
      views_(views),
      range_count_(job.range_count != 0 ? job.range_count : ranges_for(rows_expected)),
      most_bytes_(most_bytes) {}

void AuditTally::add_generated(std::vector<GeneratedColumn> columns, const std::vector<Cell>& values) {
  generated_ = std::move(columns);
  generated_values_ = &values;
}

const TableView& AuditTally::view_of(SinkId sink) const {
  return *std::find_if(views_.begin(), views_.end(), [&](const auto& one) { return one.first == sink; })->second;
}

AuditTally::Question AuditTally::question_of(SinkId sink) const {
  const AuditRequest& request = job_.requests.at(sink);
  Question question{.ranges = request.ranges};
  std::sort(question.ranges.begin(), question.ranges.end());
  if (!request.wants_generated || job_.range_count != 0) return question;
  // Even a digest would tell something of a column that a rule keeps from the sink.
  const std::vector<TableView::Kept>& columns = view_of(sink).columns;
  const auto is_kept = [&](ColumnId id) {
    return std::any_of(columns.begin(), columns.end(),
                       [&](const auto& kept) { return kept.column->id == id && !kept.mask; });
  };
  for (size_t index = 0; index < generated_.size(); ++index) {
    const GeneratedColumn& column = generated_[index];
    if (is_kept(column.id) && std::all_of(column.inputs.begin(), column.inputs.end(), is_kept))
      question.generated.push_back(index);
  }
  return question;
}

std::vector<AuditTally::Sum>& AuditTally::sums_of(const Route& route) {
  auto found = sums_.find(&route);
  if (found != sums_.end()) return found->second;
  std::vector<Sum>& sums = sums_[&route];
  for (const SinkId sink : route.audience) {
    RowHasher hasher = hasher_for(view_of(sink));
    auto sum = std::find_if(sums.begin(), sums.end(), [&](const Sum& one) { return one.hasher.hashes_like(hasher); });
    if (sum == sums.end()) sum = sums.insert(sums.end(), Sum{.hasher = std::move(hasher)});
    Share& share = sum->shares[question_of(sink)];
    share.audience.push_back(sink);
    if (job_.range_count == 0) share.result.digests.resize(range_count_);
  }
  return sums;
}

void AuditTally::put(const Route& route, const Change& change) {
  unpack(change.after, cells_);
  for (Sum& sum : sums_of(route)) add_to(sum, change.after);
}

// `cells_` has the row's cells.
void AuditTally::add_to(Sum& sum, Row row) {
  const auto range = static_cast<uint32_t>(sum.hasher.key_hash(cells_) & (range_count_ - 1));
  ++sum.rows;
  for (auto& [question, share] : sum.shares) {
    if (job_.range_count == 0) {
      const uint64_t row_hash = sum.hasher.row_hash(cells_);
      share.result.digests[range] += row_hash;
      for (const size_t index : question.generated)
        share.generated[generated_[index].id] += generated_hash(row_hash, generated_values_->at(index));
    } else if (std::binary_search(question.ranges.begin(), question.ranges.end(), range)) {
      add_row(share, row);
    }
  }
}

void AuditTally::add_row(Share& share, Row row) {
  if (share.result.too_many_rows || share.put_off) return;
  std::string& rows = share.result.rows;
  const size_t held_by_others = held_bytes_ - rows.size();
  put_sized(rows, row);
  share.result.too_many_rows = rows.size() > most_bytes_;
  share.put_off = !share.result.too_many_rows && held_by_others + rows.size() > kMostFullAnswersHeld * most_bytes_;
  if (share.result.too_many_rows || share.put_off) std::string().swap(rows);
  held_bytes_ = held_by_others + rows.size();
}

AuditAnswers AuditTally::take(const std::vector<Route>& routes) {
  AuditAnswers answers;
  for (const Route& route : routes) {
    for (Sum& sum : sums_of(route)) {
      for (auto& [question, share] : sum.shares) {
        fold(share.result.digests, sum.rows);
        if (!share.generated.empty()) share.result.rows = encode_generated_digests(share.generated);
        if (!share.put_off) answers.emplace_back(std::move(share.audience), std::move(share.result));
      }
    }
  }
  return answers;
}

}  // namespace fanlog
