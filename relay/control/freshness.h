#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "relay/control/proof_exchange.h"
#include "relay/control/proofs.h"
#include "relay/control/report.h"

namespace fanlog::link {

// Judges how current a node and each node beneath it are, from the positions that they report and the proofs that this
// node has. A report brings the judgement of the nodes that it has passed, and the better evidence counts. So an
// origin, whose proofs are the newest, improves on what a sink knows of itself, and judges nodes of 0.1.0, which know
// nothing.
//
// Safe to call from any thread.
class FreshnessTracker {
 public:
  explicit FreshnessTracker(const Clock& clock) : clock_(clock) {}

  void add(const FreshnessProof& proof);
  // These four carry proofs down the tree. See ProofExchange.
  void on_report_sent(int64_t stamp);
  void take_proof(const Offer& offer);
  void on_report_received(const std::string& child, int64_t stamp);
  void attach_proof(const std::string& child, Offer& offer) const;

  // Takes a node's newest report, which was made at `made_at`, with `role` as the role's part of it.
  void note(const NodeReport& report, const RoleReport& role, Instant made_at);
  // Notes work of this node that moves none of its positions, such as a part of a large frame that has arrived.
  void note_intake(LaneId lane);
  // Notes that this node's apply has ended a round, and so is not blocked.
  void note_round();
  // Says which node this is and which are beneath it, and forgets all others.
  void keep_only(const std::string& own_name, const std::set<std::string>& beneath);

  // What is known now of the node whose newest report this is.
  Freshness of(const NodeReport& report) const;

  // Forgets the proofs that no node needs, and encodes the rest with all that is known of the nodes. It gives nothing
  // while there are no proofs.
  std::string encode();
  // Takes what `encode` gave before a restart.
  void restore(std::string_view bytes);

 private:
  // When a node's queue, and a sink's target, last held all that the source had committed.
  struct Moments {
    std::optional<Instant> queue;
    std::optional<Instant> copy;
  };

  struct Tracked {
    // From its newest report.
    Instant made_at;
    Position received;
    Position applied;
    bool is_whole = false;
    uint32_t tables_loading = 0;
    uint64_t rows_loaded = 0;
    // What is known without this node's proofs of those positions.
    Moments known;
    Instant queue_moved_at;
    Instant copy_moved_at;
  };

  std::optional<Instant> proven(const Position& position, Instant until) const;
  Moments judge(const Tracked& node, Instant until) const;
  std::optional<Instant> copy_before_interruption(const Tracked& node, const RoleReport& role) const;
  void note_movement(Tracked& node, const RoleReport& role, Instant made_at) const;
  Tracked& track(const std::string& name);

  const Clock& clock_;
  mutable std::mutex mutex_;
  FreshnessProofs proofs_;
  ProofExchange exchange_;
  std::string own_name_;
  std::map<std::string, Tracked> nodes_;
};

}  // namespace fanlog::link
