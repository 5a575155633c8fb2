#include "sink/mysql/redo_log.h"

#include <utility>

#include "support/runtime/pacing.h"

namespace fanlog::mysql_sink {
namespace {

using namespace std::chrono_literals;

constexpr auto kPauseBetweenLooks = 20ms;

}  // namespace

// With a binary log, a crash keeps just the commits that this log has on the disk.
bool syncs_each_commit(Session& session) {
  return session.run("select @@innodb_flush_log_at_trx_commit in (1, 3) and (not @@log_bin or @@sync_binlog = 1)")
      .boolean();
}

// MySQL shows these to an ordinary account only from 8.0.30 on.
std::optional<RedoLog::Marks> RedoLog::read_marks() {
  const mysql::Result status = session_.run(session_.is_mariadb() ? "show global status like 'Innodb_lsn_%'"
                                                                  : "show global status like 'Innodb_redo_log_%_lsn'");
  Marks marks;
  for (int row = 0; row < status.rows(); ++row) {
    const std::string_view name = status.text(row, 0);
    if (name.find("current") != std::string_view::npos) marks.written = static_cast<uint64_t>(status.integer(row, 1));
    if (name.find("flushed") != std::string_view::npos) marks.synced = static_cast<uint64_t>(status.integer(row, 1));
  }
  return marks.written == 0 ? std::nullopt : std::optional(marks);
}

void RedoLog::await(uint64_t mark) {
  // This syncs MySQL's log, if the account has RELOAD. MariaDB would only write it.
  try {
    if (may_ask_for_sync_ && !session_.is_mariadb()) {
      session_.run("flush no_write_to_binlog engine logs");
      return;
    }
  } catch (const mysql::SqlError&) {
    may_ask_for_sync_ = false;
  }
  const Instant synced_by_then =
      steady_now() + std::chrono::seconds(session_.run("select @@innodb_flush_log_at_timeout").integer() + 1);
  for (std::optional<Marks> marks = read_marks(); marks ? marks->synced < mark : steady_now() < synced_by_then;
       marks = read_marks()) {
    if (interrupted_() && steady_now() > synced_by_then) throw Unavailable("it has yet to sync its log");
    sleep_for(kPauseBetweenLooks);
  }
}

void RedoLog::flush() {
  if (syncs_each_commit(session_)) return;
  const std::optional<Marks> marks = read_marks();
  if (!marks || marks->synced < marks->written) await(marks.value_or(Marks()).written);
}

void RedoLog::flush_earlier() {
  if (syncs_each_commit(session_)) return;
  const std::optional<Marks> marks = read_marks();
  if (!marks) return await(0);
  if (const uint64_t earlier = std::exchange(earlier_, marks->written); marks->synced < earlier) await(earlier);
}

}  // namespace fanlog::mysql_sink
