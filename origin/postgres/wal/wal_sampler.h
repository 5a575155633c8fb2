#pragma once

#include <string>

#include "origin/postgres/wal/lsn.h"
#include "support/postgres/connection.h"
#include "support/runtime/clock.h"

namespace fanlog::pg_source {

struct WalSample {
  // Every commit that the source had made by `moment` ends at or before `goal`.
  Instant moment;
  Lsn goal = 0;
  Lsn flushed = 0;
};

// Finds out how far capture must read to have every commit that the source has made by now.
//
// An asynchronous commit is visible before it is flushed, so that is the WAL's insert position and not its flush
// position. But only flushed WAL is decoded, and nothing flushes the records of an open transaction or of a query that
// prunes a page for up to 15 s. So the goal moves only if some transaction has ended, which the snapshot tells. If it
// still is not flushed at the next sample, the origin commits an empty transaction, which has the WAL writer flush it.
class WalSampler {
 public:
  WalSample sample(pg::Connection& source);

 private:
  std::string snapshot_;
  Lsn goal_ = 0;
  // The oldest goal that is not known to be flushed, and since when it has been waited for.
  Lsn unflushed_ = 0;
  Instant unflushed_since_;
  // Another empty transaction is of no use until the WAL writer has flushed up to here.
  Lsn prompted_to_ = 0;
};

}  // namespace fanlog::pg_source
