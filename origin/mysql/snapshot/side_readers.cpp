#include "origin/mysql/snapshot/side_readers.h"

#include "origin/mysql/snapshot/range_snapshot.h"
#include "origin/mysql/snapshot/selection.h"
#include "support/log.h"

namespace fanlog::mysql_source {
namespace {

// The last connections that the server or the account has are left to the applications and the origin's other work.
bool can_spare_connections(mysql::Connection& source) {
  const std::vector<mysql::Result> found = source.execute_each(
      "select @@max_connections, @@max_user_connections; show global status like 'Threads_connected'");
  return found[0].integer(0, 1) == 0 && found[1].rows() == 1 && found[1].integer(0, 1) * 4 < found[0].integer(0, 0) * 3;
}

void prefetch_rows(mysql::Connection& side, const std::string& query, const Prefetcher::Put& put,
                   const std::stop_token& stop) try {
  side.on_silence([stop](Instant::duration /*silence*/) {
    if (stop.stop_requested()) throw Unavailable("interrupted");
  });
  side.begin_rows(query);
  std::string packed;
  while (const std::optional<mysql::RowCells> row = side.next_row()) {
    packed.clear();
    for (const std::optional<std::string_view>& value : *row)
      put_cell(packed, value ? Cell::value(*value) : Cell::null());
    put(packed);
  }
  side.execute("commit");
  side.on_silence({});
} catch (const mysql::SqlError& refusal) {
  if (!refusal.is_about_lock()) throw;
  throw Unavailable("the read gave way to a statement that locks the table");
}

}  // namespace

std::unique_ptr<SideReaders> SideReaders::open(ReadConnections& connections, std::mutex& turn) {
  auto readers = std::make_unique<SideReaders>();
  readers->turn_ = std::unique_lock(turn, std::try_to_lock);
  if (!readers->turn_ || !can_spare_connections(connections.asking())) return nullptr;
  try {
    while (readers->connections_.size() < kCount) {
      mysql::Connection& side = *readers->connections_.emplace_back(connections.server().connect(connections.stop()));
      // As on the first connection, the questions beside the read notice sooner that the server has stopped.
      side.limit_silence(std::chrono::minutes(10));
      prepare_to_select(side);
    }
  } catch (const Error& trouble) {
    log::debug("a load goes on without further connections to the source: {}", trouble.what());
    return nullptr;
  }
  return readers;
}

void SideReaders::begin_snapshots() {
  readers_.clear();
  for (const std::unique_ptr<mysql::Connection>& side : connections_) begin_plain_snapshot(*side);
}

void SideReaders::start(const std::vector<std::string>& queries) {
  for (size_t i = 0; i < queries.size(); ++i) {
    readers_.emplace_back([&side = *connections_.at(i), query = queries[i]](const auto& put, const auto& stop) {
      prefetch_rows(side, query, put, stop);
    });
  }
  for (size_t i = queries.size(); i < connections_.size(); ++i) connections_[i]->execute("commit");
}

std::optional<mysql::RowCells> SideReaders::next_row(size_t query, const std::function<void()>& on_wait) {
  const std::optional<std::span<char>> packed = readers_.at(query).next(on_wait);
  if (!packed) return std::nullopt;
  row_.clear();
  for (ByteReader cells({packed->data(), packed->size()}); !cells.done();) {
    const Cell cell = take_cell(cells);
    row_.push_back(cell.is_null() ? std::nullopt : std::optional(cell.bytes));
  }
  return row_;
}

}  // namespace fanlog::mysql_source
