#pragma once

#include <atomic>
#include <map>
#include <stop_token>

#include "origin/source.h"
#include "support/runtime/pacing.h"
#include "support/runtime/threads.h"

namespace fanlog {

struct CascadeState;

// Reads the indexes for cascades from the source, one after another, and erases those that were dropped. It does that
// on a thread of its own, which lives only while there is such work. It belongs to the coordinator thread.
class CascadeBuilder {
 public:
  CascadeBuilder(const OriginContext& origin, Source& source, std::stop_token stop)
      : origin_(origin), source_(source), stop_(std::move(stop)) {}

  // Starts the next piece of work, unless one is under way.
  void step(const StreamScheme& scheme);

 private:
  struct Retry {
    Backoff backoff{std::chrono::seconds(30)};
    Instant at;
  };

  std::optional<TableId> choose(const CascadeState& state, const StreamScheme& scheme);
  void start(std::function<void()> work);
  void build(TableId table, const std::string& name);

  const OriginContext& origin_;
  Source& source_;
  const std::stop_token stop_;
  std::atomic<bool> is_working_ = false;
  // The thread has this to itself while it works.
  std::map<TableId, Retry> retries_;
  Thread thread_;
};

}  // namespace fanlog
