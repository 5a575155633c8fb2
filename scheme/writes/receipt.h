#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What the origin answers to the sinks that have `writes`. See scheme/writes/proposal.h for what they send.
namespace fanlog {

// Names one of a sink's proposals. A copy that is restored from a backup uses numbers again, but not chains.
struct ProposalId {
  // It counts from 1.
  uint64_t number = 0;
  // A hash over this proposal's stamps and those of all before it.
  uint64_t chain = 0;

  bool operator==(const ProposalId&) const = default;
};

// The source has decided this proposal and all before it on its chain, and the rows that they changed are in the stream
// by the end of this transaction. A sink that has no proposal with this id must ignore it.
struct Receipt {
  std::string sink;
  ProposalId id;
  // The numbers of the proposals that this transaction refused in whole or in part. It is only for the sink's log.
  std::vector<uint64_t> refused;

  bool operator==(const Receipt&) const = default;
};

// Values of a sequence that the source and all other sinks will never use. They run from `first` to `last`, both
// included, in steps of `increment`, which may be negative.
struct SequenceBlock {
  std::string sink;
  // The key of the sequence's definition.
  std::string sequence;
  // The request that it answers. A sink takes one block for each request.
  uint64_t attempt = 0;
  int64_t first = 0;
  int64_t last = 0;
  int64_t increment = 1;
  // Why there is no block, such as a sequence that has run out.
  std::string failure;

  bool operator==(const SequenceBlock&) const = default;
};

// An event. It may concern other sinks too, as one that is promoted must know what the source had decided.
struct Receipts {
  std::vector<Receipt> receipts;
  std::vector<SequenceBlock> blocks;

  bool operator==(const Receipts&) const = default;
};

}  // namespace fanlog
