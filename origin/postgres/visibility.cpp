#include "origin/postgres/visibility.h"

#include <fmt/format.h>

#include "support/pacing.h"

namespace fanlog {

Snapshot current_snapshot(pg::Connection& source) {
  const pg::Result rows = source.execute(R"(
    select pg_snapshot_xmax(s), open from pg_current_snapshot() s left join pg_snapshot_xip(s) open on true order by 2)");
  Snapshot snapshot{.first_unseen = static_cast<uint64_t>(rows.integer())};
  for (int row = 0; row < rows.rows(); ++row) {
    if (!rows.is_null(row, 1)) snapshot.open.push_back(static_cast<uint64_t>(rows.integer(row, 1)));
  }
  return snapshot;
}

std::vector<uint64_t> aborted_among(pg::Connection& source, const std::vector<uint64_t>& transactions) {
  const pg::Result rows = source.execute("select id from unnest($1::xid8[]) id where pg_xact_status(id) = 'aborted'",
                                         {fmt::format("{{{}}}", fmt::join(transactions, ","))});
  std::vector<uint64_t> aborted;
  for (int row = 0; row < rows.rows(); ++row) aborted.push_back(static_cast<uint64_t>(rows.integer(row)));
  return aborted;
}

void await_visible_commits(pg::Connection& source, const RecentCommits& recent, const std::stop_token& stop) {
  std::vector<uint64_t> unseen = recent.list();
  // Commits that wait for a synchronous standby may be older than this run of the origin.
  const pg::Result waiting = source.execute(
      "select backend_xid from pg_stat_activity where wait_event = 'SyncRep' and backend_xid is not null");
  Snapshot snapshot = current_snapshot(source);
  for (int row = 0; row < waiting.rows(); ++row) {
    unseen.push_back(widen_transaction(static_cast<uint32_t>(waiting.integer(row)), snapshot.first_unseen));
  }
  for (;; snapshot = current_snapshot(source)) {
    std::erase_if(unseen, [&](uint64_t transaction) { return snapshot.saw(transaction); });
    if (unseen.empty()) return;
    if (!rest(stop, std::chrono::milliseconds(5))) throw Unavailable("interrupted");
  }
}

}  // namespace fanlog
