#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "origin/context.h"
#include "origin/writes/receipt_note.h"
#include "origin/writes/write_rights.h"

namespace fanlog {

// Reserves the blocks of sequences for which sinks ask in their reports. A request stays in the report until its block
// has arrived, which may take days, so the source keeps each sink's latest block of each sequence and gives it again.
class BlockServer {
 public:
  BlockServer(const OriginContext& origin, WriteSession& session, WriteRights& rights)
      : origin_(origin), session_(session), rights_(rights) {}

  // Serves each request in a transaction of its own, and begins none after `deadline`.
  void serve(Instant deadline);

 private:
  ReceiptNote reserve(const std::string& sink, const BlockRequest& request);
  bool feeds_written_table(const std::string& sink, const std::string& sequence);

  const OriginContext& origin_;
  WriteSession& session_;
  WriteRights& rights_;
  // When each open request is to be served again, by its sink and attempt.
  std::map<std::pair<std::string, uint64_t>, Instant> due_at_;
  // It holds for one call of `serve`.
  std::map<TableId, std::vector<std::string>> sequences_;
};

}  // namespace fanlog
