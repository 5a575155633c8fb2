#include "sink/postgres/writes/outbox.h"

#include <algorithm>
#include <unordered_map>

#include "scheme/value.h"
#include "sink/postgres/record_text.h"
#include "sink/postgres/short_hash.h"

namespace fanlog::pg {
namespace {

constexpr int kMostListed = 250'000;

std::vector<ColumnId> parse_column_ids(std::string_view list) {
  std::vector<ColumnId> columns;
  while (!list.empty()) {
    const std::string_view first = list.substr(0, list.find(','));
    columns.emplace_back(value::parse_number<uint32_t>(first).value());
    list.remove_prefix(std::min(list.size(), first.size() + 1));
  }
  return columns;
}

}  // namespace

std::string Outbox::table_of(const std::string& sink) { return "fanlog.outbox_" + short_hash(sink); }

Outbox::Outbox(Session& session, const std::string& sink) : session_(session), table_(table_of(sink)) {
  const auto sizes_where = [&](std::string_view condition) {
    return fmt::format(
        "select transaction, sum(64 + coalesce(octet_length(old_row), 0) + coalesce(octet_length(new_row), 0)), "
        "max(id) from {} where transaction {} group by transaction",
        table_, condition);
  };
  listing_ = fmt::format(
      "select null, null, pg_current_snapshot(), 0 as last union all "
      "(select transaction, bytes, null, last from ({} union all {}) as fresh (transaction, bytes, last) "
      "order by last limit {}) order by last",
      sizes_where(">= pg_snapshot_xmax($1::pg_snapshot)"),
      sizes_where("= any (array(select pg_snapshot_xip($1::pg_snapshot)))"), kMostListed);
  taking_ = fmt::format(
      "delete from {} where transaction = any ($1::xid8[]) returning transaction, id, "
      "(date_part('epoch', made_at) * 1e6::float8)::int8, table_id, column_ids, is_derived, old_row, new_row",
      table_);
}

// The table is a queue, so it is vacuumed by its turnover and not by its size. A vacuum that cuts the table short would
// block the applications' commits.
std::string Outbox::creation() const {
  return fmt::format(R"(
    create table if not exists {} (
      transaction xid8 not null default pg_current_xact_id(),
      id bigserial,
      made_at timestamptz not null default clock_timestamp(),
      is_derived boolean not null,
      table_id text not null,
      column_ids text not null,
      old_row text,
      new_row text,
      primary key (transaction, id))
    with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = off))",
                     table_);
}

bool Outbox::has_commits() {
  if (listed_.empty()) list_new_transactions();
  return !listed_.empty();
}

// Only a list that is made during the call can tell that nothing is left.
TakenCommits Outbox::take(size_t most_bytes) {
  session_.plan(Planner::ByIndex);
  TakenCommits taken{.has_more = true};
  size_t bytes = 0;
  take_listed(most_bytes, bytes, taken.commits);
  if (!listed_.empty()) return taken;
  list_new_transactions();
  const bool is_list_cut = listed_.size() == kMostListed;
  take_listed(most_bytes, bytes, taken.commits);
  taken.has_more = is_list_cut || !listed_.empty();
  return taken;
}

void Outbox::list_new_transactions() {
  enum { kTransaction, kBytes, kSnapshot };
  const Result found = session_.connection().execute_prepared(listing_, {covered_});
  for (int row = 1; row < found.rows(); ++row) {
    listed_.push_back(
        {static_cast<uint64_t>(found.integer(row, kTransaction)), static_cast<size_t>(found.integer(row, kBytes))});
  }
  if (listed_.size() < kMostListed) covered_ = found.string(0, kSnapshot);
}

void Outbox::take_listed(size_t most_bytes, size_t& bytes, std::vector<LocalCommit>& commits) {
  enum { kTransaction, kId, kTime, kTable, kColumns, kIsDerived, kOldRow, kNewRow };
  const size_t first = commits.size();
  std::unordered_map<uint64_t, size_t> places;
  std::string transactions;
  for (; !listed_.empty() && (bytes < most_bytes || commits.empty()); listed_.pop_front()) {
    bytes += listed_.front().bytes;
    places.emplace(listed_.front().transaction, commits.size());
    commits.emplace_back();
    transactions += (transactions.empty() ? "" : ",") + std::to_string(listed_.front().transaction);
  }
  if (places.empty()) return;

  const Result taken = session_.connection().execute_prepared(taking_, {"{" + transactions + "}"});
  for (int row = 0; row < taken.rows(); ++row) {
    const auto row_in = [&](int column) {
      return taken.is_null(row, column) ? std::string() : row_of_record(taken.text(row, column));
    };
    commits[places.at(static_cast<uint64_t>(taken.integer(row, kTransaction)))].changes.push_back(
        {.table = TableId(value::parse_number<uint64_t>(taken.text(row, kTable)).value()),
         .columns = parse_column_ids(taken.text(row, kColumns)),
         .before = row_in(kOldRow),
         .after = row_in(kNewRow),
         .is_derived = taken.boolean(row, kIsDerived),
         .time = taken.integer(row, kTime),
         .id = static_cast<uint64_t>(taken.integer(row, kId))});
  }
  for (LocalCommit& commit : std::span(commits).subspan(first)) {
    std::sort(commit.changes.begin(), commit.changes.end(),
              [](const LocalChange& one, const LocalChange& other) { return one.id < other.id; });
  }
  // A transaction has no rows left if somebody has deleted them since it was listed.
  std::erase_if(commits, [](const LocalCommit& commit) { return commit.changes.empty(); });
}

}  // namespace fanlog::pg
