#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "relay/node/peers.h"
#include "relay/queue/disk_queue.h"
#include "relay/transfer/backfill.h"
#include "relay/transfer/parent_choice.h"
#include "support/clock.h"

namespace fanlog::link {

// The child's side of one stream: it pulls each lane from the parent that serves it best, checks and queues the
// frames, and tells all parents how far it is.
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

  // Call it after messages and when the queue asks.
  void advance();
  // Call it a few times a second.
  void tick();

  // The parents that answer.
  std::vector<std::string> connected() const;
  Status status() const;
  const Settled& settled() const { return settled_; }

 private:
  struct Fetch {
    std::string parent;
    Pull pull;
    // The chunks so far of the next frame.
    std::string frame;
    uint32_t frame_size = 0;
    uint64_t consumed = 0;
    uint64_t credited = 0;
    // Its frames are for the backfill.
    bool mends = false;
    Instant fed_at;

    // The parent has no such pull, as the queue is full.
    bool paused() const { return pull.id == 0; }
  };

  ParentState* find(const std::string& name);
  Fetch* find_fetch(const ParentState& parent_state, LaneId lane, uint64_t pull);
  void on_offer(ParentState& parent_state, const Offer& offer);
  void on_refusal(ParentState& parent_state, const Refusal& refusal);
  void on_chunk(ParentState& parent_state, const Chunk& chunk);
  void take_frame(ParentState& parent_state, Fetch& fetch);
  void set_back(ParentState& parent_state, LaneId lane, FetchFailure failure);

  bool may_start() const;
  Fork latest_fork() const;
  bool is_of_this_history(const FrameHeader& header, bool mends) const;
  Need need_of(LaneId lane) const;
  bool awaits_a_parent() const;
  bool wants_side_lane(LaneId lane) const;
  void plan();
  bool plan_mending();
  void plan_live_lane();
  void plan_side_lane(LaneId lane);
  void follow(const Choice& choice, LaneId lane);
  void pull(const ParentState& parent_state, Pull pull, bool mends);
  void pause(Fetch& fetch);
  void cancel(LaneId lane);
  std::string describe_gap(const Need& need);

  void grant_credit(uint64_t least);
  void follow_intake();
  void note_heads();
  void note_reach();
  Progress progress_for(const ParentState& parent_state) const;

  DiskQueue& queue_;
  const Peers& peers_;
  Backfill& backfill_;
  const Clock& clock_;
  const Verify verify_;
  const Send send_;

  std::vector<ParentState> parent_states_;
  std::map<LaneId, Fetch> fetches_;
  // Those that a closed link cut off in the middle of a frame.
  std::map<LaneId, Fetch> cut_off_;
  uint64_t pulls_ = 0;
  bool plan_due_ = true;
  Intake intake_;
  // It has asked an empty parent for all that is to come, and must not skip any of that later.
  bool wants_oldest_ = false;
  // It needs no former parent's live frames any more.
  bool caught_up_ = false;
  Settled settled_;
  std::string fault_;

  FrameNumber recent_head_ = 0;
  FrameNumber earlier_head_ = 0;
  Instant note_heads_at_;
};

}  // namespace fanlog::link
