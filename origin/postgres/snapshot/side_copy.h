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

#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// Reads a COPY TO STDOUT ahead, on a thread and a connection of its own, and keeps a bounded number of its messages
// until they are taken. If it is destroyed before its end, the connection is of no more use.
class SideCopy {
 public:
  // `begin` runs on that thread. It starts a transaction and the COPY, and the transaction is committed at its end.
  SideCopy(pg::Connection& connection, std::function<void()> begin);

  // Works like Connection::get_writable_copy. While it waits, it calls `on_wait` several times a second.
  std::optional<std::span<char>> next(const std::function<void()>& on_wait);

 private:
  void read(const std::stop_token& stop);
  void hand_over(std::string chunk, const std::stop_token& stop);

  pg::Connection& connection_;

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

}  // namespace fanlog::pg_source
