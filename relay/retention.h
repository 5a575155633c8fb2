#pragma once

#include <map>
#include <string>

#include "relay/family.h"
#include "relay/message.h"
#include "relay/queue/disk_queue.h"
#include "support/clock.h"

namespace fanlog::link {

// Knows how far each child is, and deletes what neither a child nor the node's role needs. A child that it has never
// heard of needs everything.
class Retention {
 public:
  // `family` must outlive it.
  Retention(DiskQueue& queue, const Family& family);

  void on_family_changed();
  void on_progress(const std::string& child, const Progress& progress);
  // Whether the child has said that it needs no more of a side lane.
  bool is_done(const std::string& child, LaneId lane) const;

  // Deletes, and now and then stores the cursors.
  void tick(Instant now);
  void store();

 private:
  struct Cursor {
    FrameNumber live = 0;
    // A former child that has caught up elsewhere.
    bool moved_on = false;
    // Not stored: a child tells again when it connects.
    std::map<LaneId, LaneAck> side;
  };

  void trim_live();
  void trim_side(LaneId lane);

  DiskQueue& queue_;
  const Family& family_;
  std::map<std::string, Cursor> cursors_;
  std::string stored_;
  Instant store_at_;
};

}  // namespace fanlog::link
