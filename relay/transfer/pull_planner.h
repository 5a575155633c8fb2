#pragma once

#include "relay/queue/disk_queue.h"
#include "relay/transfer/backfill.h"
#include "relay/transfer/parent_states.h"
#include "relay/transfer/pulls.h"

namespace fanlog::link {

// Decides what a child pulls, and from whom. The hazard is a gap that is declared too soon, as a sink answers one by
// loading every table again. So a lane is given up only when every parent has answered and none can serve it.
class PullPlanner {
 public:
  // The references must outlive it.
  PullPlanner(DiskQueue& queue, const Peers& peers, ParentStates& parents, Pulls& pulls, Backfill& backfill,
              const Clock& clock);

  // Has the next `advance` plan anew.
  void invalidate() { plan_due_ = true; }
  // A parent is new, or has become a former one.
  void on_parents_changed() { caught_up_ = false; }
  void on_offer(const Offer& offer);

  // Follows the queue's intake, and starts or cancels pulls if the plan is out of date.
  void advance();
  // Call it a few times a second.
  void tick();

  // The intake that the present pulls were planned for.
  const Intake& intake() const { return intake_; }
  const Settled& settled() const { return settled_; }
  Fork latest_fork() const;
  // Whether it is settled where the live lane starts, so that no frame made from now on can be missed.
  bool is_positioned() const;
  // Whether this node needs no former parent's live frames any more.
  bool is_caught_up() const { return caught_up_; }

 private:
  void follow_intake();
  void note_heads();
  void note_reach();

  bool may_start() const;
  Need need_of(LaneId lane) const;
  bool wants_lane(LaneId lane) const;
  void plan();
  bool plan_backfill();
  void plan_live_lane();
  void plan_side_lane(LaneId lane);
  void follow(const Choice& choice, LaneId lane);
  std::string describe_gap(const Need& need);

  DiskQueue& queue_;
  const Peers& peers_;
  ParentStates& parents_;
  Pulls& pulls_;
  Backfill& backfill_;
  const Clock& clock_;

  bool plan_due_ = true;
  Intake intake_;
  // It has asked an empty parent for all that is to come, and must not skip any of that later.
  bool wants_oldest_ = false;
  bool caught_up_ = false;
  Settled settled_;

  // The furthest that any parent's live lane reached at the last two samples. A parent that has not yet reached the
  // earlier of the two is falling behind.
  FrameNumber recent_head_ = 0;
  FrameNumber earlier_head_ = 0;
  Instant note_heads_at_;
};

}  // namespace fanlog::link
