#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "relay/net/message.h"
#include "relay/proposals/spool.h"

namespace fanlog::link {

// The child's side of the way up: it sends the spool's bytes to one parent, a chunk of each sink in turn.
//
// Pings, reports and credit queue behind those bytes, so it keeps only as much under way as the link has been seen to
// deliver in two round trips and a little more.
class ProposalForwarder {
 public:
  // The references must outlive it.
  ProposalForwarder(ProposalSpool& spool, const Clock& clock, Send send);

  // `parents` are those that answer and take proposals, the best first. It stays with the best until that has got
  // nothing decided for a while, as it may be cut off from the origin, and then tries each in turn.
  void choose_parent(const std::vector<std::string>& parents);
  // Empty while it has none.
  const std::string& parent() const { return parent_; }
  void on_ack(const std::string& parent, const ProposalAck& ack);
  void on_closed(const std::string& parent);

  // `changed` are the sinks whose runs have changed, and `round_trip` is that of the parent's link without queues.
  void advance(const std::set<std::string>& changed, Instant::duration round_trip);
  // Call it a few times a second.
  void tick();

 private:
  // What the parent has of one run.
  struct Upload {
    uint64_t run = 0;
    // False until the parent has said where it stands.
    bool is_known = false;
    bool is_full = false;
    uint64_t acknowledged = 0;
    uint64_t sent = 0;
    Instant heard_at;
  };

  // A chunk whose acknowledgement is being timed.
  struct Timed {
    std::string sink;
    uint64_t end = 0;
    Instant sent_at;
    uint64_t under_way = 0;
  };

  void use_parent(const std::string& parent);
  void forget(const std::string& sink);
  bool send_chunk(const std::string& sink, std::optional<Timed>& last);
  void resize_window(const Timed& timed);

  ProposalSpool& spool_;
  const Clock& clock_;
  const Send send_;

  std::string parent_;
  std::string best_parent_;
  // When the parent last had something decided, or had nothing to do, and for how long it may then go without.
  Instant progress_at_;
  Instant::duration patience_{};

  std::map<std::string, Upload> uploads_;
  // The sinks that may have bytes to send, and the one that was served last.
  std::set<std::string> due_;
  std::string served_;

  uint64_t under_way_ = 0;
  uint64_t window_ = 0;
  Instant::duration round_trip_{};
  std::optional<Timed> timed_;
};

}  // namespace fanlog::link
