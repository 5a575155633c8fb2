#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <stop_token>

#include "support/runtime/threads.h"

namespace fanlog {

// Limits how many loads are connected to the source at once. They get their turns in the order in which they ask. Any
// thread may use it.
class ReadTurns {
 public:
  struct TurnEnder {
    void operator()(ReadTurns* turns) const { turns->end_turn(); }
  };
  // The turn lasts until this is destroyed or reset.
  using Turn = std::unique_ptr<ReadTurns, TurnEnder>;

  explicit ReadTurns(size_t at_once) : free_(at_once) {}

  // Waits for a turn, and throws Unavailable on a stop. `is_first` says that the load has had none yet.
  Turn take(bool is_first, const std::stop_token& stop);
  bool is_awaited() const;
  // Whether a load waits for its first turn. Requests that come meanwhile should gather, and not queue up one by one.
  bool has_newcomer() const;

 private:
  void end_turn();

  mutable std::mutex mutex_;
  Condition changed_;
  size_t free_;
  uint64_t next_ticket_ = 0;
  std::set<uint64_t> waiting_;
  size_t newcomers_ = 0;
};

}  // namespace fanlog
