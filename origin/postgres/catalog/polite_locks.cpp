#include "origin/postgres/catalog/polite_locks.h"

#include <algorithm>

namespace fanlog::pg_source::catalog {

void atomically(pg::Connection& source, const std::function<void()>& work) {
  const bool nested = source.in_transaction();
  source.execute(nested ? "savepoint catalog" : "begin isolation level read committed");
  try {
    work();
  } catch (const Error&) {
    if (source.in_transaction()) source.execute(nested ? "rollback to catalog; release catalog" : "rollback");
    throw;
  }
  source.execute(nested ? "release catalog" : "commit");
}

bool unless_busy(pg::Connection& source, const std::function<void()>& work, const char* patience) {
  try {
    atomically(source, [&] {
      source.execute("select set_config('lock_timeout', $1, true)", {patience});
      work();
    });
    return true;
  } catch (const pg::SqlError& error) {
    if (error.sqlstate() != "55P03" && error.sqlstate() != "40P01") throw;
  } catch (const Unavailable&) {
    source.execute("select");  // Throws again if it is the server that is gone.
  }
  return false;
}

bool PoliteLocks::attempt(pg::Connection& source, uint64_t table, Mode mode, const std::function<void()>& work) {
  const pg::Result rows = source.execute(R"(
    select virtualtransaction from pg_locks
    where relation = $1 and database = (select oid from pg_database where datname = current_database())
      and pid is distinct from pg_backend_pid() and mode <> 'SIReadLock'
      and ($2 or mode not in ('AccessShareLock', 'RowShareLock', 'ShareLock')))",
                                         {std::to_string(table), mode == Mode::Exclusive ? "t" : "f"});
  std::set<std::string> holders;
  for (int row = 0; row < rows.rows(); ++row) holders.insert(rows.string(row));
  const auto [entry, is_first] = busy_.try_emplace(table);
  const std::set<std::string> former = std::exchange(entry->second.holders, holders);
  const auto stays = [&](const std::string& holder) { return former.contains(holder); };
  if (is_first ? !holders.empty() : std::any_of(holders.begin(), holders.end(), stays)) return false;

  // After this many short tries the wait gets longer, or a table that is never idle could never be locked.
  constexpr int kBriefTries = 10;
  if (!unless_busy(source, work, entry->second.timeouts < kBriefTries ? "100ms" : "900ms")) {
    entry->second.timeouts = (entry->second.timeouts + 1) % (kBriefTries + 1);
    return false;
  }
  busy_.erase(entry);
  return true;
}

}  // namespace fanlog::pg_source::catalog
