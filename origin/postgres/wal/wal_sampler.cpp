#include "origin/postgres/wal/wal_sampler.h"

#include <utility>

#include "support/runtime/pacing.h"

namespace fanlog::pg_source {
namespace {

// This is twice the default wal_writer_delay.
constexpr std::chrono::milliseconds kTimeForAFlush{400};

}  // namespace

WalSample WalSampler::sample(pg::Connection& source) {
  const Instant moment = steady_now();
  // The snapshot is taken when the statement begins, so all commits that it shows lie before the insert position.
  const pg::Result row = source.execute(
      "select pg_current_snapshot(), pg_current_wal_insert_lsn() - '0/0', pg_current_wal_flush_lsn() - '0/0'");
  const auto flushed = static_cast<Lsn>(row.integer(0, 2));
  if (row.text() != snapshot_) {
    snapshot_ = row.string();
    goal_ = static_cast<Lsn>(row.integer(0, 1));
  }

  if (flushed >= unflushed_) {
    unflushed_ = goal_;
    unflushed_since_ = moment;
  } else if (moment >= unflushed_since_ + kTimeForAFlush && flushed >= prompted_to_) {
    prompted_to_ =
        static_cast<Lsn>(source.execute("select pg_current_wal_insert_lsn() - '0/0', pg_current_xact_id()").integer());
  }
  return {moment, goal_, flushed};
}

}  // namespace fanlog::pg_source
