#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheme/writes/receipt.h"
#include "support/runtime/clock.h"

namespace fanlog {

// What a sink knows of its writes that must outlive a rollback.
struct WriteMemory {
  struct BlockAttempt {
    uint64_t attempt = 0;
    // The origin's answer, if it had no block.
    std::string failure;
  };

  // The requests for blocks of values, by their sequences.
  std::map<std::string, BlockAttempt> block_attempts;
  // Receipts may have been missed, so all proposals are to be sent again.
  bool must_resend = false;
  // A change of shape has failed, perhaps over a pending row. So the next has the source's rows put in place first.
  bool lifts_rows = false;
  // When pending rows may next get the source's changes, and the names of the tables in which that last left some out.
  Instant merge_at;
  std::vector<std::string> tables_hiding_changes;
  // The receipt that last showed the target to be a backup.
  std::optional<ProposalId> unknown_receipt;
};

}  // namespace fanlog
