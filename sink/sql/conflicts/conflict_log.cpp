#include "sink/sql/conflicts/conflict_log.h"

#include <algorithm>

#include "scheme/value.h"
#include "support/error.h"
#include "support/runtime/pacing.h"
#include "support/text/text.h"
#include "support/text/timestamps.h"

namespace fanlog::sql {
namespace {

constexpr size_t kStatementBytes = size_t{1} << 20U;
constexpr uint64_t kPageBytes = uint64_t{1} << 20U;
constexpr size_t kMostRowsInPage = 10'000;
// About what a row takes in the table and its index, beside its texts.
constexpr uint64_t kRowOverheadBytes = 100;

uint64_t size_of(const KeptConflict& row) {
  return kRowOverheadBytes + row.table.size() + row.key.size() + row.lost.size() + row.replacement.size();
}

uint64_t to_count(const std::string& text) { return value::parse_number<uint64_t>(text).value_or(0); }

std::string time_literal(int64_t microseconds) { return quote_text(format_timestamp(microseconds)); }

}  // namespace

std::string ConflictStore::literal(std::string_view text) const { return quote_text(text); }

ConflictLog::ConflictLog(ConflictStore& store, const std::string& sink)
    : store_(store), table_(store.table()), sink_(store.literal(sink)) {}

ConflictCounts ConflictLog::read_counts() {
  const auto found = store_.query(
      fmt::format("select recorded, dropped_for_size, dropped_for_age from {}_count where sink = {}", table_, sink_));
  if (found.empty()) return {};
  return {to_count(found[0][0]), to_count(found[0][1]), to_count(found[0][2])};
}

void ConflictLog::save_counts() {
  const ConflictCounts& counts = contents_->counts;
  store_.run(fmt::format(
      "insert into {0}_count values ({1}, {2}, {3}, {4}) {5} "
      "recorded = {2}, dropped_for_size = {3}, dropped_for_age = {4}",
      table_, sink_, counts.recorded, counts.dropped_for_size, counts.dropped_for_age, store_.overwrite_clause()));
}

void ConflictLog::measure() {
  const auto found =
      store_.query(fmt::format("select sum(bytes), min(at), max(number) from {} where sink = {}", table_, sink_));
  contents_->bytes = to_count(found.at(0)[0]);
  contents_->oldest_time = parse_timestamp(found[0][1]);
  // A number must not be used twice, even if someone has deleted the counts.
  contents_->counts.recorded = std::max(contents_->counts.recorded, to_count(found[0][2]));
}

ConflictLog::Contents& ConflictLog::contents() {
  if (contents_) return *contents_;
  contents_ = Contents();
  if (store_.exists()) {
    contents_->counts = read_counts();
    measure();
  }
  return *contents_;
}

int64_t ConflictLog::expiry() const {
  return std::max<int64_t>(0, microseconds_since_1970() - std::chrono::microseconds(limits_->keep).count());
}

bool ConflictLog::set_limits(const ConflictLimits& limits) {
  limits_ = limits;
  const Contents& kept = contents();
  return kept.bytes > limits.max_bytes || (kept.oldest_time && *kept.oldest_time < expiry());
}

void ConflictLog::trim() {
  if (!limits_ || !store_.exists()) {
    contents_.reset();
    return;
  }
  ConflictCounts& counts = contents().counts;
  counts.dropped_for_age +=
      store_.run(fmt::format("delete from {} where sink = {} and at < {}", table_, sink_, time_literal(expiry())));
  // Users may delete the rows that they have dealt with, so the size is measured before any is dropped for it.
  measure();
  if (contents_->bytes > limits_->max_bytes) {
    // An eighth is freed, so that the next conflicts need not do this again. The newest row stays if it fits at all.
    counts.dropped_for_size += store_.run(fmt::format(
        R"(delete from {0} where sink = {1} and number <= (
             select max(number)
             from (select number, bytes, sum(bytes) over (order by number desc) as total from {0} where sink = {1}) as s
             where total > {2} and (total > bytes or bytes > {3})))",
        table_, sink_, limits_->max_bytes / 8 * 7, limits_->max_bytes));
    measure();
  }
  save_counts();
}

uint64_t ConflictLog::keep(const std::string& table, LostRows& lost) {
  if (lost.size() == 0) return 0;
  if (!store_.exists()) store_.create();
  Contents& kept = contents();
  const int64_t now = microseconds_since_1970();
  const std::string time = time_literal(now);
  const uint64_t largest = std::min(store_.largest_row_bytes(), limits_ ? limits_->max_bytes : UINT64_MAX);
  uint64_t added_bytes = 0;
  std::string values;
  const auto send = [&] {
    if (!values.empty()) store_.run(fmt::format("insert into {} values {}", table_, std::exchange(values, {})));
  };
  for (KeptConflict& row : lost.take()) {
    row.table = table;
    row.number = ++kept.counts.recorded;
    // A row that cannot fit must not push all others out.
    if (size_of(row) > largest) {
      ++kept.counts.dropped_for_size;
      continue;
    }
    values += fmt::format("{}({}, {}, {}, {}, {}, {}, {}, {}, {})", values.empty() ? "" : ", ", sink_, row.number, time,
                          store_.literal(row.table), store_.literal(row.reason), store_.literal(row.key),
                          store_.literal(row.lost), row.replacement.empty() ? "null" : store_.literal(row.replacement),
                          size_of(row));
    added_bytes += size_of(row);
    if (values.size() >= kStatementBytes) send();
  }
  send();
  kept.bytes += added_bytes;
  if (!kept.oldest_time && added_bytes > 0) kept.oldest_time = now;
  limits_&& kept.bytes > limits_->max_bytes ? trim() : save_counts();
  return added_bytes;
}

void ConflictLog::count_unkept(uint64_t rows) {
  if (rows == 0) return;
  contents().counts.recorded += rows;
  contents_->counts.dropped_for_size += rows;
  save_counts();
}

ConflictPage ConflictLog::read(uint64_t after) {
  if (!store_.exists()) return {};
  ConflictPage page{.counts = read_counts()};
  const std::string rest = fmt::format("from {} c where sink = {} and number > {}", table_, sink_, after);
  uint64_t last = after;
  uint64_t bytes = 0;
  for (const auto& row :
       store_.query(fmt::format("select number, bytes {} order by number limit {}", rest, kMostRowsInPage))) {
    if (bytes >= kPageBytes) break;
    last = to_count(row[0]);
    bytes += to_count(row[1]);
  }
  for (auto& row : store_.query(fmt::format(
           "select number, at, table_name, reason, c.key, lost, replacement {} and number <= {} order by number", rest,
           last))) {
    page.conflicts.push_back({to_count(row[0]), parse_timestamp(row[1]).value_or(0), std::move(row[2]),
                              std::move(row[3]), std::move(row[4]), std::move(row[5]), std::move(row[6])});
  }
  return page;
}

void ConflictLog::remove() {
  if (!store_.exists()) return;
  store_.run(fmt::format("delete from {} where sink = {}", table_, sink_));
  store_.run(fmt::format("delete from {}_count where sink = {}", table_, sink_));
}

}  // namespace fanlog::sql
