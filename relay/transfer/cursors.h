#pragma once

#include <map>
#include <string>

#include "relay/net/message.h"
#include "relay/node/peers.h"
#include "relay/queue/disk_queue.h"
#include "support/runtime/clock.h"

namespace fanlog::link {

// How far a child is. One that was never heard of needs everything.
struct Cursor {
  FrameNumber live = 0;
  // Set for a former child that has caught up with another parent.
  bool moved_on = false;
  // Set once the child has been evicted, until it returns.
  bool evicted = false;

  // The rest is not stored: a child tells again when it connects.
  std::map<LaneId, LaneAck> side;
  // See Progress. It is 0 if the child has asked for nothing.
  FrameNumber keep_from = 0;
  // The child counts as silent from then on, unless it is heard again.
  Instant answers_until;
  // When the child last advanced or had nothing to fetch, in the live lane and in the side lanes.
  Instant live_at;
  Instant side_at;

  bool holds() const { return !moved_on && !evicted; }
  bool is_done(LaneId lane) const;
};

// The cursors of one stream's children.
class Cursors {
 public:
  // `peers` must outlive it.
  Cursors(DiskQueue& queue, const Peers& peers, const Clock& clock);

  void on_peers_changed();
  void on_heard(const std::string& child, Instant answers_until) { cursors_.at(child).answers_until = answers_until; }
  // The child has taken some more of a frame.
  void on_part_taken(const std::string& child, LaneId lane);
  void on_progress(const std::string& child, const Progress& progress);
  // The child pulls the live lane from a frame that it can get.
  void on_pull(const std::string& child, FrameNumber from);
  void evict(const std::string& child);

  const std::map<std::string, Cursor>& all() const { return cursors_; }
  bool answers(const Cursor& cursor) const { return clock_.now() < cursor.answers_until; }
  // The first frame of a side lane that the child needs. Nothing if it needs none.
  std::optional<FrameNumber> need_in(LaneId lane, const LaneSummary& held, const std::string& child) const;

  void tick();
  void store();

 private:
  void follow_epoch();
  void welcome_back(const std::string& child, Cursor& cursor);

  DiskQueue& queue_;
  const Peers& peers_;
  const Clock& clock_;
  std::map<std::string, Cursor> cursors_;
  // The epoch that the cursors' frame numbers belong to, or 0 if that is not known.
  Epoch epoch_ = 0;
  std::string stored_;
  Instant store_at_;
};

}  // namespace fanlog::link
