#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <utility>

#include "support/bytes.h"
#include "support/error.h"

namespace fanlog {

// Reads messages ahead on a thread of its own, and keeps a bounded number of them until they are taken. The thread is
// a real one, so this is for connectors only.
class Prefetcher {
 public:
  // It waits while too much is kept, and throws Unavailable once the Prefetcher is being destroyed.
  using Put = std::function<void(std::string_view)>;
  using Read = std::function<void(const Put&, const std::stop_token&)>;

  // `read` runs on that thread, and must not wait for long once its token is stopped.
  explicit Prefetcher(Read read)
      : thread_([this, reader = std::move(read)](const std::stop_token& stop) { run(reader, stop); }) {}

  // The next message, valid until the next call, or nothing at the end. It throws what `read` has thrown. While it
  // waits, it calls `on_wait` several times a second.
  std::optional<std::span<char>> next(const std::function<void()>& on_wait) {
    while (taken_ == current_.size()) {
      std::unique_lock lock(mutex_);
      if (!changed_.wait_for(lock, std::chrono::milliseconds(100), [this] { return has_ended_ || !chunks_.empty(); })) {
        lock.unlock();
        on_wait();
        continue;
      }
      if (chunks_.empty() && failure_) std::rethrow_exception(failure_);
      if (chunks_.empty()) return std::nullopt;
      current_ = std::move(chunks_.front());
      chunks_.pop_front();
      bytes_ -= current_.size();
      taken_ = 0;
      changed_.notify_all();
    }
    ByteReader reader(std::string_view(current_).substr(taken_));
    const size_t size = reader.sized().size();
    taken_ = current_.size() - reader.rest().size();
    return std::span(current_).subspan(taken_ - size, size);
  }

 private:
  static constexpr size_t kChunkBytes = size_t{256} << 10U;
  // This holds a connection's share of a load's range of the usual size.
  static constexpr size_t kMostBytesAhead = size_t{16} << 20U;

  void run(const Read& read, const std::stop_token& stop) {
    std::exception_ptr failure;
    try {
      std::string chunk;
      const Put put = [&](std::string_view message) {
        if (stop.stop_requested()) throw Unavailable("interrupted");
        if (chunk.size() + message.size() > kChunkBytes) {
          hand_over(std::exchange(chunk, {}), stop);
          chunk.reserve(kChunkBytes + sizeof(uint64_t));
        }
        put_sized(chunk, message);
      };
      read(put, stop);
      hand_over(std::move(chunk), stop);
    } catch (...) {
      failure = std::current_exception();
    }
    const std::lock_guard lock(mutex_);
    failure_ = failure;
    has_ended_ = true;
    changed_.notify_all();
  }

  void hand_over(std::string chunk, const std::stop_token& stop) {
    if (chunk.empty()) return;
    std::unique_lock lock(mutex_);
    bytes_ += chunk.size();
    chunks_.push_back(std::move(chunk));
    changed_.notify_all();
    if (!changed_.wait(lock, stop, [this] { return bytes_ < kMostBytesAhead; })) throw Unavailable("interrupted");
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  // Each chunk holds whole messages, each after its size.
  std::deque<std::string> chunks_;
  size_t bytes_ = 0;
  bool has_ended_ = false;
  std::exception_ptr failure_;

  // The chunk that is being taken, and how much of it has been.
  std::string current_;
  size_t taken_ = 0;

  // This member comes last, as its destructor stops the thread and waits for it.
  std::jthread thread_;
};

}  // namespace fanlog
