#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "origin/mysql/snapshot/read_connections.h"
#include "support/prefetcher.h"

namespace fanlog::mysql_source {

// Further connections, which read the later parts of a range while the first connection reads its beginning.
//
// These servers cannot share a snapshot. So each connection takes its own, after the first one's and before the
// range's anchor, which is all that a load asks of its rows. The first connection keeps DDL away meanwhile.
class SideReaders {
 public:
  static constexpr size_t kCount = 2;

  // Returns null if the source cannot spare the connections, or if another table holds `turn`. That bounds the source's
  // burden and the origin's memory.
  static std::unique_ptr<SideReaders> open(ReadConnections& connections, std::mutex& turn);

  void begin_snapshots();
  // Has each run one of the `queries`, if there is one for it, and then end its snapshot.
  void start(const std::vector<std::string>& queries);
  // The next row of that query, valid until the next call. See Prefetcher::next.
  std::optional<mysql::RowCells> next_row(size_t query, const std::function<void()>& on_wait);

 private:
  std::unique_lock<std::mutex> turn_;
  std::vector<std::unique_ptr<mysql::Connection>> connections_;
  std::deque<Prefetcher> readers_;
  std::vector<std::optional<std::string_view>> row_;
};

}  // namespace fanlog::mysql_source
