#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "relay/node/node.h"
#include "scheme/writes/proposal.h"

namespace fanlog {

// One sink's next proposals. They are whole and in the sink's order, and its signature has been checked. Some or all
// may have been decided before. If the batch is destroyed without `release` or `demand_resend`, it is taken again.
class ProposalBatch {
 public:
  virtual ~ProposalBatch() = default;

  virtual const std::string& sink() const = 0;
  // The newest proposal that had its receipt when the sink began to send this series.
  virtual ProposalId settled() const = 0;
  // The number of the newest proposal that the sink had when it sent these.
  virtual uint64_t newest() const = 0;
  // The size of all its pieces, encoded. One large proposal can make this far more than was asked for.
  virtual uint64_t bytes() const = 0;

  // Gives each piece in turn, and then nothing. A large batch is read from disk as it goes, which may throw an Error.
  virtual std::optional<Proposal> next() = 0;
  virtual void rewind() = 0;

  // Call this once the source has durably decided all of them. The nodes on their way then delete them.
  virtual void release() = 0;
  // Drops all that has come from the sink, and has it send its unsettled proposals again.
  virtual void demand_resend() = 0;
};

// Where an origin takes the proposals that have come up the tree. Only one thread may use it and its batches. What
// cannot be verified is never given out: it is asked for again, and named in a trouble.
class IncomingProposals {
 public:
  // `node` must outlive this object, and this object its batches.
  IncomingProposals(Node& node, std::string stream);
  ~IncomingProposals();

  // Returns when `waiting` is not empty, or after `patience`.
  void await(std::chrono::milliseconds patience);
  // The sinks from which something has come that was not looked at or not released. The one that was served longest
  // ago comes first.
  std::vector<std::string> waiting();
  // Takes about `most_bytes`, and at least one proposal. Null if none has arrived whole. A sink may have only one batch
  // at a time.
  std::unique_ptr<ProposalBatch> take(const std::string& sink, uint64_t most_bytes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fanlog
