#include "sink/sql/write/batch.h"

#include <algorithm>

#include "scheme/huge_rows.h"
#include "sink/target/net_changes.h"

namespace fanlog::sql {
namespace {

Drift apply_between_truncates(BatchTable& table, const std::vector<size_t>& key, std::span<const Change> changes) {
  table.prepare(changes);
  const bool has_added_columns = table.has_added_columns();
  const auto is_barrier = [&](const Change& change) {
    if (!key.empty() && is_huge(change)) return true;
    return has_added_columns ? changes_key(change, key) : Reducer::needs_order(change, key);
  };
  while (!changes.empty()) {
    const auto barrier = std::find_if(changes.begin(), changes.end(), is_barrier);
    const std::span<const Change> run(changes.begin(), barrier);
    if (!run.empty() && !table.try_net(run)) table.apply_in_order(run);
    if (barrier == changes.end()) break;
    table.apply_in_order({barrier, 1});
    changes = {barrier + 1, changes.end()};
  }
  return table.finish();
}

}  // namespace

// Changes that a truncate wipes out are applied all the same, as only that shows their drift.
Drift apply_batch(BatchTable& table, const std::vector<size_t>& key, std::span<const Change> changes) {
  Drift drift;
  while (!changes.empty()) {
    const auto truncate = std::find_if(changes.begin(), changes.end(),
                                       [](const Change& change) { return change.operation == Operation::Truncate; });
    drift += apply_between_truncates(table, key, {changes.begin(), truncate});
    if (truncate == changes.end()) break;
    table.truncate();
    changes = {truncate + 1, changes.end()};
  }
  return drift;
}

}  // namespace fanlog::sql
