#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "scheme/writes/proposal.h"

namespace fanlog {

// A proposal on its way to a verdict. Only its first piece is in memory.
struct Candidate {
  using Visitor = std::function<void(const Proposal& piece)>;

  struct Refusal {
    std::string reason;
    std::string detail;
    // The changes that were refused, if those are not the whole proposal.
    std::optional<Proposal> part;
  };

  std::string sink;
  Proposal first;
  // Reads the pieces after the first. It is set if there are any.
  std::function<void(const Visitor&)> visit_rest;

  // It was applied but for `refusals`, in the open transaction.
  bool is_decided = false;
  std::vector<Refusal> refusals;

  // Whether it may be several transactions, of which some could be applied without the others.
  bool may_be_split() const { return first.is_joined && (first.is_continued || first.changes.size() > 1); }
};

}  // namespace fanlog
