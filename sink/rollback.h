#pragma once

#include <stdexcept>

namespace fanlog {

// Asks the sink to drop its open transaction and go on from its last commit, at once and with nothing in its report.
//
// A target rolls back only by being closed, and all that refers to it goes with it, so this is thrown. The thrower
// first notes in ApplyMemory or AuditMemory what the next try must do differently. It is not an Error, as it is no
// failure, and the handlers for a target's refusals must let it pass. `what` gives the reason.
class Rollback : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace fanlog
