#pragma once

#include <stop_token>

#include "relay/control/trouble.h"
#include "scheme/event.h"
#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// The 64-bit id whose low half is `low`, given any id of about the same time.
inline TransactionId widen_transaction(uint32_t low, TransactionId near) {
  return near + static_cast<uint64_t>(int64_t{static_cast<int32_t>(low - static_cast<uint32_t>(near))});
}

Snapshot current_snapshot(pg::Connection& source);

// It is above the id of every transaction that has begun to write, which a snapshot's `first_unseen` need not be.
TransactionId next_transaction(pg::Connection& source);

std::vector<TransactionId> aborted_among(pg::Connection& source, const std::vector<TransactionId>& transactions);

// Waits for the commits that a synchronous standby keeps invisible, which is all that keeps one so for long. The caller
// itself waits for transactions from `listed_from` on. Call it outside a transaction.
void await_held_commits(pg::Connection& source, TransactionId listed_from, Troubles& troubles,
                        const std::stop_token& stop);

}  // namespace fanlog::pg_source
