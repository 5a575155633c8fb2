#include "origin/postgres/snapshot/side_readers.h"

#include "origin/postgres/snapshot/table_lock.h"
#include "support/log.h"

namespace fanlog::pg_source {
namespace {

// `begin` starts a transaction and a COPY TO STDOUT, and the transaction is committed at its end.
Prefetcher::Read copying(pg::Connection& side, std::function<void()> begin) {
  return [&side, start = std::move(begin)](const Prefetcher::Put& put, const std::stop_token& stop) {
    side.on_silence([&stop](std::chrono::steady_clock::duration /*silence*/) {
      if (stop.stop_requested()) throw Unavailable("interrupted");
    });
    try {
      start();
      while (const std::optional<std::string_view> message = side.get_copy()) put(*message);
      side.execute("commit");
    } catch (...) {
      side.cancel();
      side.on_silence({});
      throw;
    }
    side.on_silence({});
  };
}

}  // namespace

// The source's setting for parallel queries says how many further processes its owner grants to one read. The last
// connections that it has are left to its applications.
size_t SideReaders::prepare(pg::Connection& first) {
  if (has_tried_ || !turn_.try_lock()) return connections_.size();
  has_tried_ = true;
  const pg::Result allowed = first.execute(R"(
    select least(reset_val::int, 3) from pg_settings
    where name = 'max_parallel_workers_per_gather' and has_function_privilege('pg_export_snapshot()', 'execute')
      and (select sum(numbackends) from pg_stat_database) < current_setting('max_connections')::int * 0.75
      and (select rolconnlimit from pg_roles where rolname = session_user) < 0
      and (select datconnlimit from pg_database where datname = current_database()) < 0)");
  try {
    for (int64_t left = allowed.rows() == 0 ? 0 : allowed.integer(); left > 0; --left) {
      connections_.push_back(connect_());
    }
  } catch (const Error& trouble) {
    log::info("a load goes on without further connections to the source: {}", trouble.what());
    connections_.clear();
  }
  if (connections_.empty()) turn_.unlock();
  return connections_.size();
}

void SideReaders::start(pg::Connection& first, const Table& table, const std::string& name,
                        const std::vector<std::string>& copies) {
  const std::string snapshot = export_snapshot(first);
  for (size_t i = 0; i < copies.size(); ++i) {
    pg::Connection& side = connections_.at(i);
    copies_.emplace_back(copying(side, [&side, &table, name, snapshot, copy = copies[i]] {
      begin_in_snapshot(side, snapshot, table, name);
      side.execute("set local enable_sort = off; set local max_parallel_workers_per_gather = 0; set local jit = off");
      side.begin_copy(copy);
    }));
  }
}

std::optional<std::span<char>> SideReaders::next(const std::function<void()>& on_wait) {
  for (; !copies_.empty(); copies_.pop_front()) {
    if (const std::optional<std::span<char>> message = copies_.front().next(on_wait)) return message;
  }
  return std::nullopt;
}

}  // namespace fanlog::pg_source
