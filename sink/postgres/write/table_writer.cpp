#include "sink/postgres/write/table_writer.h"

#include <algorithm>
#include <utility>

#include "sink/postgres/conflicts/whole_rows.h"
#include "sink/postgres/write/clauses.h"
#include "sink/postgres/write/keyless_writer.h"
#include "support/log.h"

namespace fanlog::pg {
namespace {

// For up to this many changes, one round trip of single statements beats several of arrays.
constexpr size_t kFewChanges = 8;
// For this many changes or more, arrays are worth a savepoint however many the transaction has.
constexpr size_t kManyChanges = 2000;
constexpr unsigned kLongestPause = 32;
constexpr int64_t kTruncateFromBytes = int64_t{8} << 20U;

bool is_conflict(const SqlError& error) { return error.sqlstate() == "23505" || error.sqlstate() == "23P01"; }

}  // namespace

TableWriter::TableWriter(Session& session, Reducer& reducer, Destination destination)
    : session_(session),
      reducer_(reducer),
      destination_(std::move(destination)),
      lost_(destination_.columns, destination_.key) {
  read_table();
}

void TableWriter::read_table() {
  layout_ = read_layout(session_, destination_);
  make_writers();
}

void TableWriter::forget_changes() {
  drift_ = {};
  make_writers();
}

void TableWriter::make_writers() {
  ordered_.emplace(session_, layout_, lost_);
  strict_.emplace(layout_);
  if (!layout_.key.empty()) keyed_.emplace(session_, layout_, lost_);
}

Drift TableWriter::apply(std::span<const Change> changes) { return sql::apply_batch(*this, destination_.key, changes); }

void TableWriter::repair(std::span<const Change> changes) {
  const auto find = [&](const std::vector<Row>& rows) { return find_whole_rows(session_, layout_, rows); };
  lost_.watch_repair(changes, find, [&] { apply(changes); });
}

bool TableWriter::add_strictly(std::span<const Change> changes, std::vector<Statement>& statements) {
  if (doubts_layout_) return false;
  if (depends_on_layout(changes)) strict_->add_layout_check(statements);
  return strict_->add(changes, statements);
}

// Users may have added columns or indexes since the layout was read. The check for that is skipped for single
// statements that update in place, which are correct either way.
bool TableWriter::depends_on_layout(std::span<const Change> changes) const {
  return !suits_one_by_one(changes) || std::any_of(changes.begin(), changes.end(), [&](const Change& change) {
    return change.operation == Operation::Update && reinserts(layout_, changes_key(change, layout_.key));
  });
}

void TableWriter::prepare(std::span<const Change> changes) {
  if (!std::exchange(doubts_layout_, false) && !depends_on_layout(changes)) return;
  if (read_fingerprint(session_, layout_.table) != layout_.fingerprint) read_table();
}

Drift TableWriter::finish() {
  drift_ += ordered_->finish();
  return std::exchange(drift_, {});
}

void TableWriter::truncate() { empty_table(session_, layout_.table); }

bool TableWriter::suits_one_by_one(std::span<const Change> changes) const {
  if (changes.size() > kFewChanges) return false;
  return !layout_.key.empty() || std::all_of(changes.begin(), changes.end(), [](const Change& change) {
    return change.operation == Operation::Insert;
  });
}

bool TableWriter::try_net(std::span<const Change> run) {
  if (suits_one_by_one(run)) return false;
  if (!layout_.key.empty()) return try_arrays(run);
  drift_ += apply_without_key(session_, layout_, reducer_.reduce(run, layout_.key));
  return true;
}

// Returns false if nothing was applied, and the changes must go in order.
bool TableWriter::try_arrays(std::span<const Change> changes) {
  if (batches_in_order_ > 0) {
    --batches_in_order_;
    return false;
  }
  if (layout_.order_matters && session_.has_many_savepoints() && changes.size() < kManyChanges) return false;

  drift_ += ordered_->finish();
  const NetChanges& net = reducer_.reduce(changes, layout_.key);
  if (!keyed_->tells_apart(net.keys)) return false;
  if (!layout_.order_matters) {
    drift_ += sql::apply_net(*keyed_, layout_.key, net);
    return true;
  }

  const size_t lost_before = lost_.size();
  session_.set_savepoint();
  try {
    drift_ += sql::apply_net(*keyed_, layout_.key, net);
  } catch (const SqlError& error) {
    if (!is_conflict(error)) throw;
    session_.roll_back_savepoint();
    lost_.roll_back_to(lost_before);
    log::debug("net changes broke a constraint of {}, so its changes go in order for a while", layout_.table);
    batches_in_order_ = next_pause_;
    next_pause_ = std::min(2 * next_pause_, kLongestPause);
    return false;
  }
  session_.release_savepoint();
  next_pause_ = 1;
  return true;
}

// TRUNCATE waits for readers, such as an audit, and blocks them, and refuses a table that a foreign key refers to.
void empty_table(Session& session, const std::string& table) {
  session.plan(Planner::Free);
  const Result truncates = session.connection().execute(
      R"(select pg_table_size($1::regclass) >= $2::int8 and has_table_privilege($1::regclass, 'truncate') and
                not exists (select from pg_constraint where confrelid = $1::regclass and conrelid <> confrelid) and
                not exists (select from pg_locks join pg_stat_activity using (pid)
                            where relation = $1::regclass and application_name = $3))",
      {table, std::to_string(kTruncateFromBytes), kScanApplication});
  if (truncates.boolean()) {
    session.guard_readers();
    session.check_deferred_constraints();
  }
  session.execute((truncates.boolean() ? "truncate only " : "delete from only ") + table);
}

}  // namespace fanlog::pg
