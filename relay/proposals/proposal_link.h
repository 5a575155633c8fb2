#pragma once

#include <string>

#include "relay/net/downlinks.h"
#include "relay/net/refusal_log.h"
#include "relay/net/uplinks.h"
#include "relay/node/peers.h"
#include "relay/proposals/forwarder.h"
#include "relay/proposals/receiver.h"
#include "relay/queue/disk_queue.h"
#include "relay/transfer/fetcher.h"

namespace fanlog::link {

// The way of one stream's proposals through one node: from its children into the spool, and from there to a parent.
class ProposalLink {
 public:
  struct Parts {
    DiskQueue& queue;
    const Peers& peers;
    const Fetcher& fetcher;
    Uplinks& uplinks;
    Downlinks& downlinks;
    RefusalLog& refusals;
  };

  // The references must outlive it.
  ProposalLink(std::string node, std::string stream, const Parts& parts, const Clock& clock);

  // Any thread may use it.
  ProposalSpool& spool() { return spool_; }

  void on_peers_changed(const Topology& topology);
  void on_parent_message(const std::string& parent, const Body& body);
  void on_child_message(const std::string& child, const Body& body);
  void on_parent_closed(const std::string& parent) { forwarder_.on_closed(parent); }
  void on_child_closed(const std::string& child) { receiver_.on_closed(child); }

  // Says whether any run has changed.
  bool advance();
  void tick();

 private:
  void choose_parent();

  const std::string node_;
  const std::string stream_;
  const Parts parts_;
  ProposalSpool spool_;
  ProposalReceiver receiver_;
  ProposalForwarder forwarder_;
  // The sinks whose proposals may pass through this node, and whether any of them has `writes`.
  std::set<std::string> sinks_;
  bool has_writers_ = false;
  bool has_old_parent_ = false;
};

}  // namespace fanlog::link
