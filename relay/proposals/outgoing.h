#pragma once

#include <string>
#include <string_view>

#include "relay/node/node.h"
#include "scheme/writes/proposal.h"

namespace fanlog {

// Where a sink hands its proposals to the links. They may be lost anywhere on their way, so the sink keeps each until
// its receipt, and sends all that have none again when it is asked to. Only one thread may use it at a time, and no
// call waits for the network. The `activity` of the queue's signals changes when room comes or a restart is needed.
class OutgoingProposals {
 public:
  // `node` must outlive this object.
  OutgoingProposals(Node& node, std::string sink, std::string stream);

  // True at first, and after something was lost on the way. What is added meanwhile is dropped.
  bool needs_restart() const;
  // Voids all that was added. The next to be added must be the first piece of the proposal after `settled`.
  void restart(const ProposalId& settled);

  // False while a restart is needed, and while the node holds as much as it may.
  bool has_room() const;
  // Adds the next proposal or piece. `newest` is the number of the newest proposal that the sink has.
  void add(const Proposal& piece, uint64_t newest);
  // Sends what `add` has gathered. Call it when nothing more is at hand.
  void flush();

  // Whether the source has decided all that was added, so that its receipts are in the stream.
  bool is_delivered() const;

 private:
  Node& node_;
  const std::string sink_;
  const std::string stream_;
  ProposalSpool& spool_;
  uint64_t run_ = 0;
  uint64_t offset_ = 0;
  ProposalId settled_;
  uint64_t newest_ = 0;
  std::string gathered_;
  // Whether `gathered_` begins inside a proposal, and whether it ends inside one.
  bool continues_ = false;
  bool is_continued_ = false;
};

}  // namespace fanlog
