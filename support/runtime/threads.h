#pragma once

#include <atomic>
#include <exception>
#include <optional>
#include <stop_token>
#include <utility>

#include "support/runtime/runtime.h"

// The standard library's tools for threads, over the Runtime, so that a simulator can decide which thread runs when.
// std::mutex, std::atomic and std::stop_token need no such counterpart.
namespace fanlog {

// Like std::condition_variable.
class Condition {
 public:
  void notify_all() { runtime().notify_all(condition_); }

  // Returns whether `is_met` holds.
  template <typename Predicate>
  bool wait_until(std::unique_lock<std::mutex>& lock, Instant deadline, const Predicate& is_met) {
    while (!is_met()) {
      if (runtime().now() >= deadline) return false;
      runtime().wait(condition_, lock, deadline);
    }
    return true;
  }

  template <typename Predicate>
  bool wait_for(std::unique_lock<std::mutex>& lock, Instant::duration time, const Predicate& is_met) {
    return wait_until(lock, runtime().now() + time, is_met);
  }

  template <typename Predicate>
  void wait(std::unique_lock<std::mutex>& lock, const Predicate& is_met) {
    wait_until(lock, Instant::max(), is_met);
  }

 private:
  std::condition_variable condition_;
};

// Like std::jthread: destroying or replacing it requests a stop and waits for the work to end.
class Thread {
 public:
  using Work = std::function<void(const std::stop_token&)>;

  Thread() = default;
  // `work` must not throw.
  explicit Thread(Work work)
      : stop_(std::stop_source()),
        running_(runtime().start_thread([run = std::move(work), stop = stop_.get_token()] { run(stop); })) {}
  Thread(Thread&&) = default;
  Thread& operator=(Thread other) noexcept {
    std::swap(stop_, other.stop_);
    std::swap(running_, other.running_);
    return *this;
  }
  ~Thread() { request_stop(); }

  void request_stop() { stop_.request_stop(); }
  // Waits for the work to end, if it has not been waited for already.
  void join() { running_.reset(); }

 private:
  std::stop_source stop_{std::nostopstate};
  std::unique_ptr<Runtime::RunningThread> running_;
};

// Like the future of std::async: works out one result on a thread of its own. Destroying or replacing it waits for
// that.
template <typename Result>
class Task {
 public:
  Task() = default;
  // `work` need not be copyable. It is destroyed before the task is ready.
  template <std::invocable Work>
  explicit Task(Work work) : state_(std::make_unique<State>()) {
    state_->thread =
        runtime().start_thread([state = state_.get(), held = std::make_shared<std::optional<Work>>(std::move(work))] {
          try {
            state->result.emplace((**held)());
          } catch (...) {
            state->failure = std::current_exception();
          }
          held->reset();
          state->ready = true;
        });
  }

  // Whether it has work whose result has not been taken.
  bool valid() const { return state_ != nullptr; }
  bool is_ready() const { return valid() && state_->ready; }

  // Waits until it is ready.
  void wait() { state_->thread.reset(); }

  // Waits for the result and takes it, or throws what the work threw.
  Result get() {
    const std::unique_ptr<State> state = std::move(state_);
    state->thread.reset();
    if (state->failure) std::rethrow_exception(state->failure);
    return std::move(state->result).value();
  }

 private:
  struct State {
    std::optional<Result> result;
    std::exception_ptr failure;
    std::atomic<bool> ready = false;
    // This member comes last, so that the thread ends before the members that it writes to are destroyed.
    std::unique_ptr<Runtime::RunningThread> thread;
  };

  std::unique_ptr<State> state_;
};

}  // namespace fanlog
