#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "relay/queue/disk_queue.h"
#include "support/runtime/clock.h"

namespace fanlog::link {

// Works out the size limit of a queue from `max_queue` and the free disk space, and forecasts when the queue will reach
// it. It only measures: Retention deletes frames, and Eviction gives up on children.
class QueueSizeLimit {
 public:
  // The node's other queues.
  struct Others {
    size_t count = 0;
    uint64_t bytes = 0;
  };

  void measure(Instant now, const DiskQueue& queue, uint64_t max_queue, const Others& others);

  const QueueUsage& used() const { return used_; }
  // QueueRoom::Limits says what these two mean.
  uint64_t limit() const { return std::min(by_setting_, by_disk_); }
  uint64_t ceiling() const { return ceiling_; }
  bool is_full() const { return used_.all >= limit(); }

  // Returns a clause such as "the queue has 7 MiB, and max_queue is 8 MiB".
  std::string describe() const;
  // What the operator can do to give the queue more room.
  std::string remedy() const;
  // A warning of when the limit will be reached. Empty while that is far off.
  std::string forecast() const;

 private:
  std::optional<DiskSpace> measure_disk(Instant now, const DiskQueue& queue);
  void measure_growth(Instant now);

  QueueUsage used_;
  uint64_t max_queue_ = 0;
  DiskSpace space_;
  uint64_t refusals_ = 0;
  Instant refused_until_;
  uint64_t by_setting_ = UINT64_MAX;
  uint64_t by_disk_ = UINT64_MAX;
  uint64_t ceiling_ = UINT64_MAX;

  // How fast the room shrinks, in bytes a second.
  double rate_ = 0;
  std::optional<Instant> sampled_at_;
  double sampled_room_ = 0;
};

}  // namespace fanlog::link
