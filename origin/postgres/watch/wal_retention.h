#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "relay/control/report.h"
#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// Watches how much log the source keeps for a slot.
class WalRetention {
 public:
  // Returns a warning with the time left at the present rate, or nothing if all is well.
  std::string inspect(pg::Connection& source, const std::string& slot);
  // What the last inspection found.
  const std::optional<RetainedLog>& retained() const { return retained_; }

 private:
  struct Sample {
    std::chrono::steady_clock::time_point time;
    int64_t retained = 0;
  };

  std::string describe_hold(pg::Connection& source);

  std::optional<Sample> last_;
  // The id of the oldest transaction that was open when the hold was last looked for.
  std::string oldest_;
  std::optional<RetainedLog> retained_;
};

}  // namespace fanlog::pg_source
