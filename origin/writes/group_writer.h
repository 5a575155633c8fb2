#pragma once

#include <deque>
#include <map>
#include <optional>
#include <span>

#include "origin/writes/candidate.h"
#include "origin/writes/change_run.h"
#include "support/runtime/clock.h"

namespace fanlog {

// One attempt to write a group of proposals. A proposal that the engine refuses before any of it has reached the source
// is left out, and the others go on. Any other refusal is thrown, and the caller must roll the whole group back.
class GroupWriter {
 public:
  GroupWriter(WriteSession& session, WriteRights& rights, WriteManner manner, size_t changes_at_once)
      : session_(session), rights_(rights), manner_(manner), changes_at_once_(changes_at_once) {}

  // Gives the refusal, or nothing, of each of the first few proposals, which are at least one. It begins no further
  // proposal after `deadline`, or after a refused one that may be split, as the parts of that must come first.
  std::vector<std::optional<Candidate::Refusal>> write(std::span<Candidate* const> group, Instant deadline);

  // Whether it has given the source several changes with effects in one statement.
  bool has_joined_effects() const { return has_joined_effects_; }

 private:
  void add_piece(size_t proposal, const Proposal& piece);
  const TableEffects& effects_of(const Table& table);
  bool is_live(size_t proposal) const { return proposal < refusals_.size() && !refusals_[proposal]; }
  // Call it while handling the objection.
  void refuse(size_t proposal, const Objection& objection);
  void end_run();
  void keep_overwritten(size_t proposal);
  void prove_rights();

  WriteSession& session_;
  WriteRights& rights_;
  const WriteManner manner_;
  const size_t changes_at_once_;
  std::span<Candidate* const> group_;
  // These have an entry for each proposal that was begun.
  std::vector<std::optional<Candidate::Refusal>> refusals_;
  std::deque<ProposalProgress> progress_;
  bool has_ended_ = false;
  bool has_joined_effects_ = false;
  std::map<TableId, TableEffects> effects_;
  std::optional<ChangeRun> run_;
};

}  // namespace fanlog
