#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "sink/mysql/session.h"

namespace fanlog::mysql_sink {

// Waits until commits are on the server's disk. With the servers' default settings they are at once. Otherwise InnoDB
// syncs its log about once a second, and no ordinary account can hasten that.
class RedoLog {
 public:
  RedoLog(Session& session, std::function<bool()> interrupted)
      : session_(session), interrupted_(std::move(interrupted)) {}

  // These are as in Target.
  void flush();
  void flush_earlier();

 private:
  // Places in the log.
  struct Marks {
    uint64_t written = 0;
    uint64_t synced = 0;
  };

  std::optional<Marks> read_marks();
  void await(uint64_t mark);

  Session& session_;
  std::function<bool()> interrupted_;
  bool may_ask_for_sync_ = true;
  // How far the log was written at the previous call.
  uint64_t earlier_ = 0;
};

bool syncs_each_commit(Session& session);

}  // namespace fanlog::mysql_sink
