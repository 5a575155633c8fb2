#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "relay/control/report.h"
#include "relay/retention/eviction.h"
#include "relay/retention/queue_size_limit.h"
#include "relay/transfer/cursors.h"

namespace fanlog::link {

// Deletes the frames that no child, nor the node's role, nor the `keep` setting needs. If that does not make room in a
// full queue, it has Eviction give up on a child, and it tells the operator what the queue waits for.
class Retention {
 public:
  // `peers` must outlive it.
  Retention(DiskQueue& queue, const Peers& peers, Cursors& cursors, const Clock& clock);

  // Call it a few times a second, and before the first frame is taken. `role` is what capture or apply last said.
  void tick(const QueueSizeLimit::Others& others, const RoleReport& role);

  // Keeps the live frames from this one on for the sake of the origin's `copies` setting. See Quorum.
  void keep_copies_from(FrameNumber frame) { copies_from_ = frame; }

  // The frame at which a child with an empty queue should start. It skips the frames that are held only for `keep`.
  FrameNumber start_for_empty_child() const;
  // Whether the children that answer have all live frames, or take no more.
  bool is_drained() const;

  // How large the queue may be; 0 if nothing limits it.
  uint64_t limit() const { return size_.limit() == UINT64_MAX ? 0 : std::max<uint64_t>(1, size_.limit()); }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  // Returns whether any space will be freed.
  bool trim_live();
  void trim_side(LaneId lane);

  FrameNumber first_wanted_again(const Lane& live) const;

  void describe();
  void describe_stoppage(bool has_room);
  Trouble name_the_cause() const;

  DiskQueue& queue_;
  const Peers& peers_;
  Cursors& cursors_;
  const Clock& clock_;
  QueueSizeLimit size_;
  Eviction eviction_;
  FrameNumber copies_from_ = 0;

  Instant had_room_at_;
  Instant tidy_at_;
  bool is_stopped_ = false;
  std::vector<std::string> warnings_;
};

}  // namespace fanlog::link
