#pragma once

#include <map>
#include <span>
#include <string>

#include "origin/writes/group_writer.h"

namespace fanlog {

// Decides proposals in the source's open transaction. It writes as many as it can as one group, under one savepoint.
// When the source refuses a group it halves that until it has the proposal at fault, and then lets groups grow again.
class ProposalApplier {
 public:
  // Why a sink's next proposal has to wait.
  using Delays = std::map<std::string, Error>;

  ProposalApplier(WriteSession& session, WriteRights& rights, size_t changes_at_once)
      : session_(session), rights_(rights), changes_at_once_(changes_at_once) {}

  // Those that it decides are the first few of each sink. It ends soon after `deadline`, so that the source's own
  // sessions do not wait long for their rows, but not before it has decided or delayed one.
  Delays decide(std::span<Candidate* const> candidates, Instant deadline);

 private:
  // Returns how many of the group it has decided, which is 0 if the source refuses a group of several.
  size_t decide_group(std::span<Candidate* const> group, Instant deadline);
  void decide_alone(Candidate& candidate);
  size_t write(GroupWriter& writer, std::span<Candidate* const> group, Instant deadline);
  void decide_parts(Candidate& candidate);

  WriteSession& session_;
  WriteRights& rights_;
  const size_t changes_at_once_;
  bool has_failed_ = false;
};

}  // namespace fanlog
