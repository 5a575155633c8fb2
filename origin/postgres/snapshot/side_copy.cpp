#include "origin/postgres/snapshot/side_copy.h"

#include <utility>

#include "support/bytes.h"

namespace fanlog::pg_source {
namespace {

constexpr size_t kSideChunkBytes = size_t{256} << 10U;
// This holds a connection's share of a range of the usual size.
constexpr size_t kMostBytesAhead = size_t{16} << 20U;

}  // namespace

SideCopy::SideCopy(pg::Connection& connection, std::function<void()> begin)
    : connection_(connection), thread_([this, start = std::move(begin)](const std::stop_token& stop) {
        std::exception_ptr failure;
        connection_.on_silence([&stop](std::chrono::steady_clock::duration /*silence*/) {
          if (stop.stop_requested()) throw Unavailable("interrupted");
        });
        try {
          start();
          read(stop);
        } catch (...) {
          failure = std::current_exception();
          connection_.cancel();
        }
        connection_.on_silence({});
        const std::lock_guard lock(mutex_);
        failure_ = failure;
        has_ended_ = true;
        changed_.notify_all();
      }) {}

void SideCopy::read(const std::stop_token& stop) {
  std::string chunk;
  while (const std::optional<std::string_view> message = connection_.get_copy()) {
    if (stop.stop_requested()) throw Unavailable("interrupted");
    if (chunk.size() + message->size() > kSideChunkBytes) {
      hand_over(std::exchange(chunk, {}), stop);
      chunk.reserve(kSideChunkBytes + sizeof(uint64_t));
    }
    put_sized(chunk, *message);
  }
  connection_.execute("commit");
  hand_over(std::move(chunk), stop);
}

void SideCopy::hand_over(std::string chunk, const std::stop_token& stop) {
  if (chunk.empty()) return;
  std::unique_lock lock(mutex_);
  bytes_ += chunk.size();
  chunks_.push_back(std::move(chunk));
  changed_.notify_all();
  if (!changed_.wait(lock, stop, [this] { return bytes_ < kMostBytesAhead; })) throw Unavailable("interrupted");
}

std::optional<std::span<char>> SideCopy::next(const std::function<void()>& on_wait) {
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

}  // namespace fanlog::pg_source
