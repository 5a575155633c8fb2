#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "scheme/ids.h"
#include "support/postgres/connection.h"

// Finds the open or prepared transactions that hold something up on the source. Any role may, but only one with
// pg_read_all_stats sees when another role's open transaction began. Others get its age in transactions.
namespace fanlog::pg_source {

struct HoldingTransaction {
  // The low half of its id, or empty if it has not written.
  std::string id;
  // Such as "the transaction of pid 4711 (role app, database shop, open for 3m05s)".
  std::string description;
};

// Each of these gives the oldest first, and three at most.

// The transactions that have written, in any database. The oldest keeps every slot's restart position back.
std::vector<HoldingTransaction> writing_transactions(pg::Connection& source);
// Those of `transactions` that have not ended.
std::vector<HoldingTransaction> transactions_among(pg::Connection& source,
                                                   const std::vector<TransactionId>& transactions);
// The transaction of the process `pid`, if that is still there.
std::vector<HoldingTransaction> transaction_of(pg::Connection& source, int64_t pid);
// The transactions for whose locks the process `pid` waits.
std::vector<HoldingTransaction> transactions_blocking(pg::Connection& source, int64_t pid);

// Their descriptions as one phrase, or `otherwise` if there are none.
std::string describe_holders(const std::vector<HoldingTransaction>& transactions, const std::string& otherwise);

}  // namespace fanlog::pg_source
