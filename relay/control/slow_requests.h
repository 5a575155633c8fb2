#pragma once

#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <stop_token>

#include "relay/control/control.h"
#include "support/error.h"

namespace fanlog {

// Requests that would block the links' thread. They run on others, one at a time.
class SlowRequests {
 public:
  using Work = std::function<ControlReply(const std::stop_token&)>;

  ~SlowRequests() { stop_.request_stop(); }

  // Starts `work` if the id is new. The reply is pending until that has ended.
  ControlReply answer(uint64_t id, const Work& work) {
    constexpr size_t kMostRemembered = 64;
    if (replies_.size() >= kMostRemembered) {
      std::erase_if(replies_, [&](const auto& entry) { return entry.first != id && is_ready(entry.second); });
    }
    std::shared_future<ControlReply>& reply = replies_[id];
    if (!reply.valid()) reply = std::async(std::launch::async, [this, work] { return run(work); });
    return is_ready(reply) ? reply.get() : ControlReply{.pending = true};
  }

 private:
  static bool is_ready(const std::shared_future<ControlReply>& reply) {
    return reply.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  ControlReply run(const Work& work) {
    const std::lock_guard alone(mutex_);
    try {
      return work(stop_.get_token());
    } catch (const Error& failure) {
      return {.error = failure.what()};
    }
  }

  std::stop_source stop_;
  std::mutex mutex_;
  // Last, as it waits for the work.
  std::map<uint64_t, std::shared_future<ControlReply>> replies_;
};

}  // namespace fanlog
