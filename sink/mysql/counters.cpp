#include "sink/mysql/counters.h"

#include <map>
#include <utility>

#include "sink/mysql/ddl/stored_table.h"
#include "support/log.h"

namespace fanlog::mysql_sink {
namespace {

constexpr std::chrono::seconds kPauseAfterRaising{2};
// MySQL has readers queue for two seconds behind each try that meets a lock.
constexpr std::chrono::minutes kPauseAfterLock{5};

}  // namespace

Counters::Counters(Session& session, BuiltTables& tables) : session_(session), tables_(tables) {
  for (const auto& [id, table] : tables.all()) due_.insert(id);
}

void Counters::note(const std::vector<SequenceValue>& values) {
  std::map<std::string_view, uint64_t> next_values;
  for (const SequenceValue& value : values) {
    if (value.value > 0) next_values[value.key] = static_cast<uint64_t>(value.value) + (value.called ? 1 : 0);
  }
  for (const auto& [id, table] : tables_.all()) {
    for (const ColumnSpec& column : table.live.columns) {
      const auto next = column.is_auto_increment ? next_values.find(column.counter) : next_values.end();
      if (next == next_values.end() || next->second == table.next_auto_increment) continue;
      BuiltTable changed = table;
      changed.next_auto_increment = next->second;
      tables_.put(id, changed);
      due_.insert(id);
      break;
    }
  }
}

void Counters::raise(TableId id, bool may_wait) try {
  const auto table = tables_.all().find(id);
  if (table == tables_.all().end() || table->second.next_auto_increment <= 1 || tables_.ledger().find(id)->released)
    return;
  const std::string& name = tables_.name_of(id);
  if (next_auto_increment(session_, name) >= table->second.next_auto_increment) return;
  session_.run(fmt::format("ALTER TABLE {} {} AUTO_INCREMENT = {}", quote_name(name),
                           session_.is_mariadb() && !may_wait ? "NOWAIT" : "", table->second.next_auto_increment));
} catch (const mysql::SqlError& error) {
  // The next change of a table that a user has dropped says so.
  if (error.kind() != ErrorKind::Mismatch) throw;
}

void Counters::raise_if_due() {
  if (due_.empty() || steady_now() < next_try_) return;
  next_try_ = steady_now() + kPauseAfterRaising;
  for (const TableId id : std::exchange(due_, {})) {
    try {
      raise(id, false);
    } catch (const Error& trouble) {
      // This throws if the trouble was the connection, and not a lock.
      session_.run("do 0");
      log::debug("the AUTO_INCREMENT of {} is raised later: {}", tables_.name_of(id), trouble.cause());
      due_.insert(id);
      next_try_ = steady_now() + kPauseAfterLock;
    }
  }
}

void Counters::raise_all() {
  for (const auto& [id, table] : tables_.all()) raise(id, true);
}

}  // namespace fanlog::mysql_sink
