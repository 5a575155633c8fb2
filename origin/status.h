#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

#include "origin/capture_relapse.h"
#include "origin/context.h"
#include "origin/quorum_gate.h"
#include "support/runtime/clock.h"

namespace fanlog {

// Gathers what an origin's threads know into its report. Any thread may use it.
class OriginStatus {
 public:
  OriginStatus(const OriginContext& origin, const QuorumGate& quorum) : origin_(origin), quorum_(quorum) {}

  // Says why capture has stopped. That shows until capture has got past the place, or at least runs if it had not begun
  // to read. `halts` says that waiting will not mend it.
  void set_capture_trouble(const Error& trouble, bool halts);
  bool has_capture_trouble() const;
  // Notes how far the source's log is read and written, in bytes. Capture is running from then on.
  void set_progress(uint64_t read, uint64_t written);
  bool is_capturing() const;
  // Logs it as an error, and shows it as a warning for an hour.
  void remember(const std::string& event);
  void set_warnings(std::vector<std::string> warnings);
  void set_retained_log(const std::optional<RetainedLog>& retained);
  void set_refused_writes(std::map<std::string, uint64_t> counts);

  void publish(bool urgent = false);

 private:
  const OriginContext& origin_;
  const QuorumGate& quorum_;
  mutable std::mutex mutex_;
  CaptureRelapse relapse_;
  bool has_capture_trouble_ = false;
  std::vector<std::string> warnings_;
  std::string event_;
  Instant forget_event_at_;
  std::optional<RetainedLog> retained_log_;
  std::map<std::string, uint64_t> refused_writes_;
  bool capturing_ = false;
  uint64_t backlog_ = 0;
};

}  // namespace fanlog
