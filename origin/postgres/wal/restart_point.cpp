#include "origin/postgres/wal/restart_point.h"

#include "origin/postgres/setup.h"
#include "support/log.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

constexpr uint64_t kWorthSecondPass = uint64_t{16} << 20U;

}  // namespace

// Before version 16, and without a further privilege, only a new logical slot logs the record. It does so before it
// waits for open transactions, which the timeout spares us.
void log_restart_point(pg::Connection& source, const std::string& slot) {
  try {
    source.execute(fmt::format(R"(
      set local lock_timeout = '1ms'; set local statement_timeout = '200ms';
      select pg_drop_replication_slot((pg_create_logical_replication_slot({}, 'pgoutput', true)).slot_name)
      where (select count(*) from pg_replication_slots) + 2 <= current_setting('max_replication_slots')::int)",
                               quote_text(slot.substr(0, 50) + "_passing")));
  } catch (const pg::SqlError& refusal) {
    log::debug("the passing slot was not made: {}", refusal.what());
  }
}

// One advance moves the restart position only to the first record of running transactions after the position confirmed
// before. A second advance is needed to reach the last such record before `synced`.
void advance_slot(pg::Connection& source, const std::string& slot, Lsn synced, bool has_restart_point) {
  const auto pass = [&] { source.execute("select pg_replication_slot_advance($1, $2)", {slot, lsn_text(synced)}); };
  pass();
  if (has_restart_point && find_slot(source, slot).value_or(Slot()).restart + kWorthSecondPass < synced) pass();
}

}  // namespace fanlog::pg_source
