#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace fanlog {

// How a DiskQueue is sized, and how it asks its owner for work.
struct QueueOptions {
  uint64_t segment_bytes = uint64_t{16} << 20U;
  size_t cache_bytes = size_t{4} << 20U;
  size_t zeros_ahead = size_t{256} << 10U;
  // An origin's frames cannot be fetched again, so it refuses to start if its newest are damaged.
  bool is_origin = false;
  // The hooks are called from any thread. They must not block or call the queue.
  std::function<void()> wants_sync_live = [] {};
  std::function<void()> wants_tidy = [] {};
  // The links have something to do: frames were synced, the intake changed or the disk failed.
  std::function<void()> wants_links = [] {};
};

}  // namespace fanlog
