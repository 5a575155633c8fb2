#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <stop_token>

#include "relay/control/control.h"
#include "support/error.h"
#include "support/runtime/threads.h"

namespace fanlog {

// Runs the requests that would block the link thread on other threads, one at a time.
class SlowRequests {
 public:
  using Work = std::function<ControlReply(const std::stop_token&)>;

  ~SlowRequests() { stop_.request_stop(); }

  // Starts `work` if the id is new. The reply is pending until that has ended.
  ControlReply answer(uint64_t id, const Work& work) {
    constexpr size_t kMostRemembered = 64;
    if (answers_.size() >= kMostRemembered) {
      std::erase_if(answers_, [&](const auto& entry) { return entry.first != id && entry.second.is_ready(); });
    }
    Answer& answer = answers_[id];
    if (!answer.reply && !answer.task.valid()) answer.task = Task<ControlReply>([this, work] { return run(work); });
    if (answer.task.is_ready()) answer.reply = answer.task.get();
    return answer.reply.value_or(ControlReply{.pending = true});
  }

 private:
  struct Answer {
    Task<ControlReply> task;
    // Taken from the task, and kept for an operator who asks again.
    std::optional<ControlReply> reply;

    bool is_ready() const { return reply || task.is_ready(); }
  };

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
  // This is the last member, as destroying it waits for work that uses the others.
  std::map<uint64_t, Answer> answers_;
};

}  // namespace fanlog
