#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "origin/context.h"
#include "origin/writes/receipt_note.h"
#include "origin/writes/write_rights.h"

namespace fanlog {

// Reserves the blocks of sequences for which sinks ask in their reports. A request stays in the report until its block
// has arrived, which may take days, and a relay may repeat an old one. So the source keeps each block, and gives it
// again.
class BlockServer {
 public:
  BlockServer(const OriginContext& origin, WriteSession& session, WriteRights& rights)
      : origin_(origin), session_(session), rights_(rights) {}

  // Serves each request in a transaction of its own, and begins none after `deadline`.
  void serve(Instant deadline);

 private:
  struct Asked {
    // It is empty until its signature has been verified.
    std::optional<BlockRequest> request;
    // When it is to be verified or served again.
    Instant due_at;
  };

  std::optional<BlockRequest> verify(const std::string& sink, const BlockRequest& request) const;
  ReceiptNote reserve(const std::string& sink, const BlockRequest& request);
  bool feeds_written_table(const std::string& sink, const std::string& sequence);

  const OriginContext& origin_;
  WriteSession& session_;
  WriteRights& rights_;
  // The open requests, by their sinks and attempts.
  std::map<std::pair<std::string, uint64_t>, Asked> asked_;
  // It holds for one call of `serve`.
  std::map<TableId, std::vector<std::string>> sequences_;
};

}  // namespace fanlog
