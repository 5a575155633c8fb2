#pragma once

#include <chrono>
#include <optional>
#include <stop_token>

#include "origin/mysql/capture/hosts.h"
#include "origin/mysql/capture/log_reader.h"
#include "origin/mysql/capture/replica_watch.h"
#include "support/runtime/pacing.h"
#include "support/runtime/threads.h"

namespace fanlog::mysql_source {

// Asks the source twice a second where its log ends, which a dump does not tell. The queries run on a thread of their
// own, so that no commit waits for them. Nobody else may use the session's `control` while this lives.
class LogPoll {
 public:
  struct Answer {
    // All that the source had committed by `moment` lies before `end`.
    Instant moment;
    ReplicaWatch::Finding replica;
    BinlogPlace end;
    // How much of the log lay beyond the place that was asked about, if that was in an earlier file.
    uint64_t backlog_bytes = 0;
    // Whether another of the URL's hosts takes writes, and this one does not.
    bool has_better_host = false;
    // MySQL's transactions that its log no longer has, or never had, as of before `end`.
    GtidState purged;
  };

  LogPoll(const LogSession& session, const Numbering& numbering) : session_(session), numbering_(numbering) {}
  LogPoll(const LogPoll&) = delete;
  LogPoll& operator=(const LogPoll&) = delete;
  ~LogPoll() { end_search_.request_stop(); }

  // Starts the queries if they are due, or returns their answer if it has come. It throws what they threw.
  std::optional<Answer> step(BinlogPlace read_to) {
    if (task_.is_ready()) return task_.get();
    if (!task_.valid() && due_.due()) task_ = Task<Answer>([this, read_to] { return ask(read_to); });
    return std::nullopt;
  }

 private:
  Answer ask(BinlogPlace read_to) {
    mysql::Connection& source = session_.control;
    GtidState purged;
    if (!source.is_mariadb()) purged = GtidState::parse(source.execute("select @@global.gtid_purged").text(), false);
    Answer answer{steady_now(), replica_.look(source), session_.server.log_end(source)};
    answer.purged = std::move(purged);
    if (answer.end.file > read_to.file)
      answer.backlog_bytes = bytes_beyond(read_to, list_log_files(source), numbering_);
    answer.has_better_host = source.url().hosts.size() > 1 && search_hosts();
    return answer;
  }

  // A host that is down may take long to say so, and must not hold up the answers.
  bool search_hosts() {
    if (search_.is_ready()) return search_.get();
    if (!search_.valid() && search_due_.due() && session_.control.execute("select @@global.read_only").boolean()) {
      search_ = Task<bool>([this, stop = end_search_.get_token()] {
        return has_better_host(session_.server.options(), session_.host, numbering_.log, stop);
      });
    }
    return false;
  }

  const LogSession& session_;
  const Numbering numbering_;
  ReplicaWatch replica_;
  Every due_{std::chrono::milliseconds(500)};
  Every search_due_{std::chrono::seconds(2)};
  std::stop_source end_search_;
  Task<bool> search_;
  // It comes last, so that its thread ends before the members that it uses.
  Task<Answer> task_;
};

}  // namespace fanlog::mysql_source
