#include "origin/postgres/snapshot/visibility.h"

#include "origin/load/visibility.h"
#include "origin/postgres/catalog/reading.h"
#include "origin/postgres/watch/holding_transactions.h"

namespace fanlog::pg_source {
namespace {

// A role that may not see what another role's session waits for must assume that it waits for a standby. Any such
// session may also be committing any prepared transaction.
std::string hidden_commits(pg::Connection& source, TransactionId listed_from) {
  const pg::Result open = source.execute(R"(
    with hidden as (
      select pid, backend_xid from pg_stat_activity
      where datname = current_database() and query = '<insufficient privilege>'
        and current_setting('synchronous_standby_names') <> '')
    select backend_xid, quote_ident(current_user) from hidden where backend_xid is not null
    union all
    select transaction, quote_ident(current_user) from pg_prepared_xacts
    where database = current_database() and exists (table hidden))");
  std::vector<TransactionId> suspects;
  for (int row = 0; row < open.rows(); ++row) {
    const TransactionId transaction = widen_transaction(static_cast<uint32_t>(open.integer(row)), listed_from);
    if (transaction < listed_from) suspects.push_back(transaction);
  }
  if (suspects.empty()) return "";
  return fmt::format(
      "{}, which may have committed and be waiting for a synchronous standby. To let the origin "
      "tell, run GRANT pg_read_all_stats TO {};",
      describe_holders(transactions_among(source, suspects), "an old transaction"), open.text(0, 1));
}

// A session that runs COMMIT PREPARED has no transaction id, so sessions are followed by their virtual one. Its lock is
// released only after the commit has become visible.
void await_standby_waiters(pg::Connection& source, Troubles& troubles, const std::stop_token& stop) {
  const std::string find = R"(
    select virtualxid from pg_locks
    where mode = 'ExclusiveLock' and virtualxid is not null
      and pid = any (array(select pid from pg_stat_activity where datname = current_database() and wait_event = 'SyncRep')))";
  std::vector<std::string> waiting;
  // A signal interrupts the wait for a moment, so one look could miss it.
  for (int look = 0; look < 2; ++look) {
    const pg::Result found = source.execute(find);
    for (int row = 0; row < found.rows(); ++row) waiting.push_back(found.string(row));
  }
  if (waiting.empty()) return;
  await_before_reading(
      troubles,
      [&]() -> std::string {
        const pg::Result left =
            source.execute("select pid from pg_locks where mode = 'ExclusiveLock' and virtualxid = any ($1)",
                           {catalog::array_text(waiting)});
        if (left.rows() == 0) return "";
        return "commits that wait for a synchronous standby: " +
               describe_holders(transaction_of(source, left.integer()), "pid " + left.string());
      },
      stop);
}

}  // namespace

Snapshot current_snapshot(pg::Connection& source) {
  const pg::Result rows = source.execute(R"(
    select pg_snapshot_xmax(s), open from pg_current_snapshot() s left join pg_snapshot_xip(s) open on true order by 2)");
  Snapshot snapshot{.first_unseen = TransactionId(rows.integer())};
  for (int row = 0; row < rows.rows(); ++row) {
    if (!rows.is_null(row, 1)) snapshot.open.push_back(TransactionId(rows.integer(row, 1)));
  }
  return snapshot;
}

TransactionId next_transaction(pg::Connection& source) {
  return TransactionId(
      source.execute("select id::text::int8 + age(xid(id)) from pg_snapshot_xmax(pg_current_snapshot()) id").integer());
}

std::vector<TransactionId> aborted_among(pg::Connection& source, const std::vector<TransactionId>& transactions) {
  const pg::Result rows = source.execute("select id from unnest($1::xid8[]) id where pg_xact_status(id) = 'aborted'",
                                         {catalog::array_text(transactions)});
  std::vector<TransactionId> aborted;
  for (int row = 0; row < rows.rows(); ++row) aborted.push_back(TransactionId(rows.integer(row)));
  return aborted;
}

void await_held_commits(pg::Connection& source, TransactionId listed_from, Troubles& troubles,
                        const std::stop_token& stop) {
  await_before_reading(
      troubles, [&] { return hidden_commits(source, listed_from); }, stop);
  await_standby_waiters(source, troubles, stop);
}

}  // namespace fanlog::pg_source
