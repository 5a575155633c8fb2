#pragma once

#include <map>
#include <set>
#include <string>

#include "relay/net/message.h"
#include "relay/proposals/spool.h"

namespace fanlog::link {

// The parent's side of the way up: it spools the proposals that children send, and tells them what became of those.
class ProposalReceiver {
 public:
  // `spool` must outlive it.
  ProposalReceiver(ProposalSpool& spool, Send send) : spool_(spool), send_(std::move(send)) {}

  // The chunk's sink must be beneath the child.
  void on_chunk(const std::string& child, const ProposalChunk& chunk);
  void on_closed(const std::string& child);
  // Tells the children of these sinks' new states. It also looks at the sinks that had no room.
  void advance(const std::set<std::string>& changed);

 private:
  void tell(const std::string& sink);

  ProposalSpool& spool_;
  const Send send_;
  // By sink, the children that have sent its proposals in their present sessions, and what each was last told.
  std::map<std::string, std::map<std::string, RunState>> told_;
  std::set<std::string> full_;
};

}  // namespace fanlog::link
