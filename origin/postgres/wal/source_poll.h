#pragma once

#include <chrono>
#include <optional>

#include "origin/postgres/wal/slot_decoder.h"
#include "origin/postgres/wal/synchronous.h"
#include "support/runtime/pacing.h"
#include "support/runtime/threads.h"

namespace fanlog::pg_source {

// Asks the source twice a second for what a walsender does not tell. The queries run on a thread of their own, so that
// no commit waits for them. Nobody else may use the slot's `source()` while one `is_under_way`.
class SourcePoll {
 public:
  struct Answer {
    WalSample wal;
    // Whether synchronous_standby_names lists the origin, and whether commits wait for it now.
    bool may_be_standby = false;
    bool holds_commits = false;
  };

  explicit SourcePoll(SlotDecoder& slot) : slot_(slot) {}

  // Starts the queries if they are due, or returns their answer if it has come. It throws what they threw.
  std::optional<Answer> step() {
    if (task_.is_ready()) return task_.get();
    if (!task_.valid() && due_.due()) task_ = Task<Answer>([this] { return ask(); });
    return std::nullopt;
  }

  bool is_under_way() const { return task_.valid(); }
  // Waits for the queries that are under way, and drops their answer.
  void finish() {
    if (is_under_way()) task_.get();
  }

 private:
  Answer ask() {
    const bool is_listed = may_be_synchronous_standby(slot_.source(), slot_.name());
    const bool holds_commits = is_listed && is_synchronous_standby(slot_.source(), slot_.name());
    return {slot_.sample_wal(), is_listed, holds_commits};
  }

  SlotDecoder& slot_;
  Every due_{std::chrono::milliseconds(500)};
  Task<Answer> task_;
};

}  // namespace fanlog::pg_source
