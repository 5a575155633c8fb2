#pragma once

#include <set>
#include <string>

#include "support/runtime/clock.h"

namespace fanlog::link {

// Logs what a peer was refused, so rarely that no peer can flood the log.
class RefusalLog {
 public:
  explicit RefusalLog(const Clock& clock) : clock_(clock) {}

  void write(const std::string& line);

 private:
  const Clock& clock_;
  std::set<std::string> recent_;
  Instant forget_at_;
};

}  // namespace fanlog::link
