#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "origin/limits.h"
#include "origin/writes/proposal_applier.h"
#include "relay/proposals/incoming.h"

namespace fanlog {

// What a round leaves for its caller to do.
struct RoundOutcome {
  // These go into the source's log with the transaction.
  std::vector<Receipt> receipts;
  // Once that has committed, these batches are released, and those are demanded again. The others come again anyway.
  std::vector<ProposalBatch*> finished;
  std::vector<ProposalBatch*> out_of_turn;
  ProposalApplier::Delays delays;
  // How many refusals it has put on record for each sink.
  std::map<std::string, uint64_t> refused;
};

// Decides batches of several sinks in one transaction of the source: it asks the ledger which proposals are new,
// applies those, keeps what is refused, and enters them all.
class ProposalRound {
 public:
  ProposalRound(WriteSession& session, WriteRights& rights, const OriginLimits& limits)
      : session_(session), rights_(rights), limits_(limits) {}

  // The transaction must be open, and is left so. The deadline is put off by the time that reading the batches takes,
  // as that locks no row, and would else leave a long backlog with one proposal a round.
  RoundOutcome decide(const std::vector<std::unique_ptr<ProposalBatch>>& batches, Instant deadline);

 private:
  struct SinkWork;

  void examine(SinkWork& work);
  void conclude(SinkWork& work, LedgerRecords& records, RoundOutcome& outcome);
  void keep(const Candidate& candidate, const Candidate::Refusal& refusal);

  WriteSession& session_;
  WriteRights& rights_;
  const OriginLimits& limits_;
  // See `SinkLedger::Series`.
  std::map<std::string, bool> has_left_horizon_;
};

}  // namespace fanlog
