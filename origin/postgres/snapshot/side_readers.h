#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "scheme/definition.h"
#include "support/postgres/connection.h"
#include "support/prefetcher.h"

namespace fanlog::pg_source {

// Further connections, which read the later parts of a range while the first connection reads its beginning. They share
// its snapshot, so together they give exactly the rows that it would have given alone.
class SideReaders {
 public:
  // Only the table that holds `turn` is read in this way, which bounds the source's burden and the origin's memory.
  SideReaders(std::function<pg::Connection()> connect, std::mutex& turn)
      : connect_(std::move(connect)), turn_(turn, std::defer_lock) {}

  // Connects as many as the source allows, and returns how many there are. `first` is in the range's transaction.
  size_t prepare(pg::Connection& first);
  // Has each run one of the `copies`, in the snapshot of `first`, which has locked the table under this `name`.
  void start(pg::Connection& first, const Table& table, const std::string& name,
             const std::vector<std::string>& copies);
  // The messages of one after another. See Prefetcher::next.
  std::optional<std::span<char>> next(const std::function<void()>& on_wait);

 private:
  std::function<pg::Connection()> connect_;
  std::unique_lock<std::mutex> turn_;
  bool has_tried_ = false;
  std::vector<pg::Connection> connections_;
  // If one is destroyed before its end, its connection is of no more use.
  std::deque<Prefetcher> copies_;
};

}  // namespace fanlog::pg_source
