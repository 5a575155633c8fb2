#include "sink/postgres/writes/row_locks.h"

#include <algorithm>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/write/clauses.h"
#include "sink/postgres/write/row_encoding.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr int kMostBriefTries = 6;
constexpr size_t kKeyBytesPerLock = size_t{4} << 20U;

}  // namespace

RowLocks::Wanted& RowLocks::wanted_of(const std::string& table) {
  if (std::find(order_.begin(), order_.end(), table) == order_.end()) order_.push_back(table);
  return wanted_[table];
}

// This mode lets applications go on adding rows that refer to the locked ones.
void RowLocks::want_rows(const Layout& layout, std::span<const Row> keys) {
  if (keys.empty()) return;
  Wanted& wanted = wanted_of(layout.table);
  const Unnested rows = unnest(layout, layout.key);
  wanted.planner = layout.planner();
  wanted.query = fmt::format("select count(*) from (select from only {} as t, {} where {} for no key update of t) as l",
                             layout.table, rows.relation, joins_by_key(layout, rows.values));
  while (!keys.empty()) wanted.keys.push_back(to_arrays(layout, layout.key, take_slice(keys, kKeyBytesPerLock)));
}

void RowLocks::want_table(const std::string& table) { wanted_of(table).is_whole = true; }

void RowLocks::acquire() {
  if (wanted_.empty()) return;
  forget_missing_tables();
  std::set<std::string> escalated;
  bool has_locks = false;
  for (int tries = 0; tries < kMostBriefTries && !has_locks; ++tries) {
    const bool was_escalated = !escalated.empty();
    const std::vector<std::string> former_order = order_;
    has_locks = try_briefly(escalated);
    // A wait for the first lock of all is no deadlock, but a transaction that stays open.
    if (was_escalated && order_ == former_order) break;
  }
  // A guarded wait is shown in status, and is tried again only when the transactions in its way have ended.
  if (std::any_of(wanted_.begin(), wanted_.end(), [](const auto& table) { return table.second.is_whole; })) {
    session_.guard_readers();
  } else if (const std::string guard = guard_rows_(); !guard.empty()) {
    session_.defer(guard);
  }
  for (const std::string& table : order_) {
    if (!has_locks && wanted_.contains(table)) lock(table, false);
  }
  wanted_.clear();
}

void RowLocks::forget_missing_tables() {
  std::vector<std::string> names;
  for (const auto& [table, wanted] : wanted_) {
    if (wanted.is_whole) names.push_back(quote_text(table));
  }
  if (names.empty()) return;
  const Result missing = session_.execute(
      fmt::format("select name from unnest(array[{}]) as name where to_regclass(name) is null", join(names, ", ")));
  for (int row = 0; row < missing.rows(); ++row) wanted_.erase(missing.string(row));
}

bool RowLocks::try_briefly(std::set<std::string>& escalated) {
  session_.set_savepoint("locks");
  const std::string usual_timeout =
      session_.execute("select current_setting('lock_timeout'), set_config('lock_timeout', '50ms', true)").string();
  bool is_first = true;
  for (auto table = order_.begin(); table != order_.end(); ++table) {
    if (!wanted_.contains(*table)) continue;
    try {
      lock(*table, escalated.contains(*table));
    } catch (const SqlError& refusal) {
      if (!ddl::is_lock_failure(refusal)) throw;
      session_.roll_back_savepoint("locks");
      if (is_first) escalated.insert(*table);
      if (!is_first) std::rotate(order_.begin(), table, table + 1);
      return false;
    }
    is_first = false;
  }
  session_.release_savepoint("locks");
  session_.defer("set local lock_timeout = " + quote_text(usual_timeout));
  return true;
}

void RowLocks::lock(const std::string& table, bool whole) {
  const Wanted& wanted = wanted_.at(table);
  if (whole || wanted.is_whole) {
    session_.execute(fmt::format("lock only {} in exclusive mode", table));
    return;
  }
  session_.plan(wanted.planner);
  for (const Parameters& keys : wanted.keys) session_.connection().execute_prepared(wanted.query, keys);
}

}  // namespace fanlog::pg
