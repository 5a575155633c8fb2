#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "relay/retention/queue_size_limit.h"
#include "relay/transfer/cursors.h"

namespace fanlog::link {

// Makes room in a full queue by giving up on the children that are furthest behind. Their sinks must then load again.
//
// A full queue first only stops taking frames, which loses nothing, and a child is evicted only after a grace period.
// Otherwise a burst or a load that is larger than the queue would evict healthy children. The loads that they then need
// would fill the queue and get them evicted once more.
class Eviction {
 public:
  // The bytes that one child keeps from being deleted, in the live lane and in the side lanes.
  struct Burden {
    std::string child;
    uint64_t live = 0;
    uint64_t side = 0;
  };

  // The grace period of a child that answers but takes no live frames.
  static constexpr std::chrono::seconds kPatienceWithStuck{15};

  // The references must outlive it.
  Eviction(DiskQueue& queue, const Peers& peers, Cursors& cursors, const Clock& clock);

  // Call it at each tick at which the queue is full. An origin gives the bytes of its source's log that it has not
  // read.
  void note_full(Instant now, uint64_t source_backlog);
  // Evicts the children that hold back the most, if their grace period is over. Unless the queue `is_full`, only
  // their side lanes count.
  void evict_furthest_behind(const QueueSizeLimit& size, bool is_full);

  // The child that holds back the most comes first.
  std::vector<Burden> weigh_children() const;

 private:
  bool has_waited_long_enough(const Burden& burden, bool harms_others) const;

  DiskQueue& queue_;
  const Peers& peers_;
  Cursors& cursors_;
  const Clock& clock_;

  // When the queue became full, short breaks aside, and when that period ends unless the queue is found full again.
  Instant full_since_;
  Instant full_until_;
  // The source's backlog now, and the least that it has been since the grace period of a slow child ended.
  uint64_t source_backlog_ = 0;
  uint64_t least_source_backlog_ = 0;
};

}  // namespace fanlog::link
