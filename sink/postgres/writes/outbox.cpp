#include "sink/postgres/writes/outbox.h"

#include <algorithm>
#include <unordered_map>

#include "scheme/value.h"
#include "sink/postgres/record_text.h"
#include "sink/postgres/short_hash.h"
#include "sink/postgres/writes/change_order.h"

namespace fanlog::pg {
namespace {

constexpr int kMostListed = 250'000;
constexpr int kMostChangesInPart = 10'000;
constexpr std::string_view kBytesOfChange =
    "64 + coalesce(octet_length(old_row), 0) + coalesce(octet_length(new_row), 0)";
constexpr std::string_view kTakenColumns =
    "transaction, id, (date_part('epoch', made_at) * 1e6::float8)::int8, layout, old_address, new_address, old_row, "
    "new_row";

// The text of a tid is "(page,item)".
uint64_t address_of(std::string_view tid) {
  if (tid.empty()) return 0;
  const size_t comma = tid.find(',');
  const uint64_t page = value::parse_number<uint64_t>(tid.substr(1, comma - 1)).value();
  return page << 16U | value::parse_number<uint64_t>(tid.substr(comma + 1, tid.size() - comma - 2)).value();
}

}  // namespace

std::string Outbox::table_of(const std::string& sink) { return "fanlog.outbox_" + short_hash(sink); }

// It is the table's id, a letter, and the columns' ids, each after a comma or, if it is of the key, after a star.
std::string Outbox::layout_of(const TableView& view, bool is_derived, bool has_update_triggers) {
  const char own = has_update_triggers ? 't' : 'o';
  std::string layout = fmt::format("{}{}", view.id(), is_derived ? 'd' : own);
  for (size_t place = 0; place < view.cells.size(); ++place) {
    layout += fmt::format("{}{}", std::ranges::count(view.key, place) > 0 ? '*' : ',', view.cells[place].column->id);
  }
  return layout;
}

const Outbox::RowLayout& Outbox::read_layout(std::string_view text) {
  if (const auto known = layouts_.find(text); known != layouts_.end()) return known->second;
  const size_t letter = text.find_first_of("dot");
  RowLayout layout{.table = TableId(value::parse_number<uint64_t>(text.substr(0, letter)).value()),
                   .is_derived = text.at(letter) == 'd',
                   .has_update_triggers = text.at(letter) == 't'};
  for (size_t at = letter + 1; at < text.size();) {
    const size_t end = std::min(text.find_first_of(",*", at + 1), text.size());
    if (text[at] == '*') layout.key.push_back(layout.columns.size());
    layout.columns.emplace_back(value::parse_number<uint32_t>(text.substr(at + 1, end - at - 1)).value());
    at = end;
  }
  return layouts_.emplace(text, std::move(layout)).first->second;
}

Outbox::Outbox(Session& session, const std::string& sink) : session_(session), table_(table_of(sink)) {
  const auto sizes_where = [&](std::string_view condition) {
    return fmt::format("select transaction, sum({}), max(id) from {} where transaction {} group by transaction",
                       kBytesOfChange, table_, condition);
  };
  listing_ = fmt::format(
      "select null, null, pg_current_snapshot(), 0 as last union all "
      "(select transaction, bytes, null, last from ({} union all {}) as fresh (transaction, bytes, last) "
      "order by last limit {}) order by last",
      sizes_where(">= pg_snapshot_xmax($1::pg_snapshot)"),
      sizes_where("= any (array(select pg_snapshot_xip($1::pg_snapshot)))"), kMostListed);
  taking_ = fmt::format("delete from {} where transaction = any ($1::xid8[]) returning {}", table_, kTakenColumns);
}

// The table is a queue, so it is vacuumed by its turnover and not by its size. A vacuum that cuts the table short would
// block the applications' commits.
std::string Outbox::creation() const {
  return fmt::format(R"(
    create table if not exists {} (
      transaction xid8 not null default pg_current_xact_id(),
      id bigserial,
      made_at timestamptz not null default clock_timestamp(),
      layout text not null,
      old_address tid,
      new_address tid,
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
  if (!listed_.empty() && listed_.front().is_large()) {
    taken.commits.push_back(take_part());
    return taken;
  }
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
  std::vector<uint64_t> transactions;
  std::string list;
  for (; !listed_.empty() && !listed_.front().is_large() && (bytes < most_bytes || bytes == 0); listed_.pop_front()) {
    bytes += listed_.front().bytes;
    transactions.push_back(listed_.front().transaction);
    list += (list.empty() ? "" : ",") + std::to_string(transactions.back());
  }
  if (transactions.empty()) return;
  add_commits(session_.connection().execute_prepared(taking_, {"{" + list + "}"}), transactions, commits);
}

// Takes the next part of the first listed transaction. The last part is empty.
LocalCommit Outbox::take_part() {
  Listed& large = listed_.front();
  const std::string transaction = std::to_string(large.transaction);
  const std::optional<int64_t> end = find_end_of_part(transaction);
  if (!end) {
    listed_.pop_front();
    return {};
  }
  const Result taken = session_.connection().execute(
      fmt::format("delete from {} where transaction = $1::xid8 and id > $2::int8 and id <= $3::int8 returning {}",
                  table_, kTakenColumns),
      {transaction, std::to_string(large.taken_to), std::to_string(*end)});
  large.taken_to = *end;
  std::vector<LocalCommit> parts;
  add_commits(taken, {large.transaction}, parts);
  LocalCommit part = parts.empty() ? LocalCommit() : std::move(parts.front());
  part.is_continued = true;
  return part;
}

std::optional<int64_t> Outbox::find_end_of_part(const std::string& transaction) {
  Connection& connection = session_.connection();
  const int64_t taken_to = listed_.front().taken_to;
  // Only inserts are sure to be in the order of their ids. Other changes can be put in order only all together.
  if (taken_to == 0) {
    const std::string others =
        fmt::format("select from {} where transaction = $1::xid8 and old_row is not null limit 1", table_);
    if (connection.execute(others, {transaction}).rows() > 0) return INT64_MAX;
  }
  const Result end = connection.execute(
      fmt::format(
          "select max(id) from (select id, sum(bytes) over (order by id) - bytes as ahead from (select id, {} as "
          "bytes from {} where transaction = $1::xid8 and id > $2::int8 order by id limit {}) as first) as sized "
          "where ahead < {}",
          kBytesOfChange, table_, kMostChangesInPart, kCommitPartBytes),
      {transaction, std::to_string(taken_to)});
  if (end.is_null(0, 0)) return std::nullopt;
  return end.integer();
}

void Outbox::add_commits(const Result& taken, const std::vector<uint64_t>& transactions,
                         std::vector<LocalCommit>& commits) {
  enum { kTransaction, kId, kTime, kLayout, kOldAddress, kNewAddress, kOldRow, kNewRow };
  std::unordered_map<uint64_t, std::vector<int>> rows_of;
  for (int row = 0; row < taken.rows(); ++row) {
    rows_of[static_cast<uint64_t>(taken.integer(row, kTransaction))].push_back(row);
  }
  std::vector<CapturedChange> captured;
  for (const uint64_t transaction : transactions) {
    captured.clear();
    for (const int row : rows_of[transaction]) {
      const auto row_in = [&](int column) {
        return taken.is_null(row, column) ? std::string() : row_of_record(taken.text(row, column));
      };
      const RowLayout& layout = read_layout(taken.text(row, kLayout));
      captured.push_back({.change = {.table = layout.table,
                                     .columns = layout.columns,
                                     .before = row_in(kOldRow),
                                     .after = row_in(kNewRow),
                                     .is_derived = layout.is_derived,
                                     .time = taken.integer(row, kTime),
                                     .id = static_cast<uint64_t>(taken.integer(row, kId))},
                          .old_address = address_of(taken.text(row, kOldAddress)),
                          .new_address = address_of(taken.text(row, kNewAddress)),
                          .key = layout.key,
                          .fires_triggers = layout.has_update_triggers});
    }
    // Nothing is left of a transaction that changed no value, or whose rows somebody has deleted since it was listed.
    if (LocalCommit commit{order_changes(captured)}; !commit.changes.empty()) commits.push_back(std::move(commit));
  }
}

}  // namespace fanlog::pg
