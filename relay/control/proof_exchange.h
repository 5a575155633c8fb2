#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "relay/control/proofs.h"
#include "relay/net/message.h"

namespace fanlog::link {

// Takes a proof from a parent's clock to a child's. The parent says how long after the arrival of one of the child's
// reports the proof was made, and the child counts that from when it sent the report. The report cannot have arrived
// before it was sent, so however long either message takes, the proof seems no newer than it is.
class ProofExchange {
 public:
  // The child's half. `take` gives nothing if the offer has no proof, or counts from a report that is not remembered.
  void on_report_sent(int64_t stamp, Instant now);
  std::optional<FreshnessProof> take(const Offer& offer, Instant now) const;

  // The parent's half. `offer` gives nothing until the child has reported.
  void on_report_received(const std::string& child, int64_t stamp, Instant now);
  std::optional<OfferedProof> offer(const std::string& child, const FreshnessProof& proof) const;

 private:
  struct Passage {
    uint32_t stamp = 0;
    Instant at;
  };

  std::deque<Passage> sent_;
  std::map<std::string, Passage> received_;
};

}  // namespace fanlog::link
