#include "support/runtime/pacing.h"

#include "support/runtime/threads.h"

namespace fanlog {

bool rest(const std::stop_token& stop, Instant::duration time) {
  std::mutex mutex;
  Condition stopped;
  const std::stop_callback wake(stop, [&] {
    const std::lock_guard lock(mutex);
    stopped.notify_all();
  });
  std::unique_lock lock(mutex);
  return !stopped.wait_for(lock, time, [&] { return stop.stop_requested(); });
}

}  // namespace fanlog
