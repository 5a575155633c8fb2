#pragma once

#include <functional>
#include <string>
#include <vector>

#include "relay/node/peers.h"
#include "relay/queue/disk_queue.h"
#include "relay/transfer/backfill.h"
#include "relay/transfer/pull_planner.h"
#include "support/runtime/clock.h"

namespace fanlog::link {

// The child's side of one stream: it checks and queues the frames that parents send, and tells all parents how far it
// is. Its PullPlanner chooses the parent for each lane.
class Fetcher {
 public:
  // Whether the origin signed the frame.
  using Verify = std::function<bool(const Frame&)>;

  struct Status {
    // Whom the live lane is pulled from.
    std::string parent;
    // Whether it is settled where the live lane starts, so that no frame made from now on can be missed.
    bool positioned = false;
    bool behind = false;
    double lag_seconds = 0;
    // Why a frame was rejected, while no other has come in its place.
    std::string fault;
  };

  // The references must outlive it.
  Fetcher(DiskQueue& queue, const Peers& peers, Backfill& backfill, const Clock& clock, Verify verify, Send send);

  void on_peers_changed();
  // Ignores a node that is no parent.
  void on_message(const std::string& parent, const Body& body);
  void on_closed(const std::string& parent);
  // The parent's link is so slow that its answer may take until then.
  void expect(const std::string& parent, Instant until);

  // Call it after messages and when the queue asks.
  void advance();
  // Call it a few times a second.
  void tick();

  // The parents that answer.
  std::vector<std::string> connected() const { return parents_.connected(); }
  Status status() const;
  const Settled& settled() const { return planner_.settled(); }

 private:
  void on_offer(ParentState& parent_state, const Offer& offer);
  void on_refusal(ParentState& parent_state, const Refusal& refusal);
  void on_chunk(ParentState& parent_state, const Chunk& chunk);
  void take_frame(ParentState& parent_state, Pulls::Fetch& fetch);
  bool is_of_this_history(const FrameHeader& header, bool is_backfill) const;
  void set_back(ParentState& parent_state, LaneId lane, FetchFailure failure);
  Progress progress_for(const ParentState& parent_state) const;

  DiskQueue& queue_;
  const Peers& peers_;
  Backfill& backfill_;
  const Verify verify_;
  const Send send_;

  ParentStates parents_;
  Pulls pulls_;
  PullPlanner planner_;
  std::string fault_;
};

}  // namespace fanlog::link
