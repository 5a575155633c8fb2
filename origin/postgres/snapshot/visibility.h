#pragma once

#include <stop_token>

#include "origin/load/recent_commits.h"
#include "scheme/event.h"
#include "support/postgres/connection.h"

namespace fanlog {

// The 64-bit id whose low half is `low`, given any id of about the same time.
inline TransactionId widen_transaction(uint32_t low, TransactionId near) {
  return near + static_cast<uint64_t>(int64_t{static_cast<int32_t>(low - static_cast<uint32_t>(near))});
}

Snapshot current_snapshot(pg::Connection& source);

// Above the id of every transaction that has begun to write, which a snapshot's `first_unseen` need not be.
TransactionId next_transaction(pg::Connection& source);

std::vector<TransactionId> aborted_among(pg::Connection& source, const std::vector<TransactionId>& transactions);

// Returns when every later snapshot will see all that the stream holds now. Call it outside a transaction.
void await_visible_commits(pg::Connection& source, const RecentCommits& recent, const std::stop_token& stop);

}  // namespace fanlog
