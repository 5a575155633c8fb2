#include "sink/postgres/writes/advice.h"

#include "sink/postgres/session.h"

namespace fanlog::pg {

std::vector<std::string> advise_on_writes(Connection& connection, const Rules& rules) {
  std::vector<std::string> advice;
  if (rules.writes.empty()) return advice;
  const auto is_on = [&](const char* setting) {
    return connection.execute("select current_setting($1) <> 'off'", {setting}).boolean();
  };
  if (!rules.privileges) {
    advice.emplace_back(
        "the source's grants do not reach the target, so applications may lack the right to write there. Set "
        "`privileges = true`, or grant them the written tables and those tables' sequences");
  }
  if (!quiet_triggers(connection)) {
    advice.emplace_back(
        "local writes meet neither the source's foreign keys nor its triggers on this target, so only the source can "
        "refuse a wrong one. Let the sink's role set session_replication_role");
  }
  if (!is_on("autovacuum")) {
    advice.emplace_back(
        "autovacuum is off on the target, so the tables fanlog.outbox_* and fanlog.journal_* grow with every local "
        "commit. Turn it on, or vacuum them every few minutes");
  }
  if (!is_on("fsync")) {
    advice.emplace_back(
        "fsync is off on the target, which alone has a local commit until the source has taken it. Turn it on");
  }
  return advice;
}

}  // namespace fanlog::pg
