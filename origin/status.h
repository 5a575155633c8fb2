#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "origin/context.h"
#include "origin/quorum_gate.h"
#include "support/runtime/clock.h"

namespace fanlog {

// Gathers what an origin's threads know into its report. Any thread may use it.
class OriginStatus {
 public:
  enum class Job { Capture, Coordinator };

  OriginStatus(const OriginContext& origin, const QuorumGate& quorum) : origin_(origin), quorum_(quorum) {}

  // Logs the trouble if it is new. `halts` says that waiting will not mend it.
  void set_trouble(Job job, const std::string& trouble, bool halts);
  void clear_trouble(Job job) { set_trouble(job, "", false); }
  // Notes how far the source's log is read and written, in bytes. Capture is running from then on.
  void set_progress(uint64_t read, uint64_t written);
  bool is_capturing() const;
  // Logs it as an error, and shows it as a warning for an hour.
  void remember(const std::string& event);
  void set_warnings(std::vector<std::string> warnings);
  void set_retained_log(const std::optional<RetainedLog>& retained);

  void publish(bool urgent = false);

 private:
  const OriginContext& origin_;
  const QuorumGate& quorum_;
  mutable std::mutex mutex_;
  std::map<Job, std::string> troubles_;
  std::map<Job, bool> halts_;
  std::vector<std::string> warnings_;
  std::string event_;
  Instant forget_event_at_;
  std::optional<RetainedLog> retained_log_;
  bool capturing_ = false;
  uint64_t backlog_ = 0;
};

}  // namespace fanlog
