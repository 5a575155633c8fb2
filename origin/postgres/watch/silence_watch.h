#pragma once

#include <stop_token>

#include "origin/context.h"
#include "origin/postgres/source_server.h"

// Silence alone cannot tell a dead connection from one whose process decodes a large transaction, which may take hours.
// So when a connection has been silent for some seconds, another one asks the source what that process is doing:
//
//   the process                          the origin
//   waits for a lock                     names the transactions that hold it, and waits
//   is at work                           names it, and waits
//   waits for the origin, or is gone     ends it and connects again, as it is frozen or the network has lost its bytes
//   cannot be asked for, for a timeout   connects again
namespace fanlog::pg_source {

enum class SourceConnection : uint8_t {
  // Its owner must ask it for a reply when it is silent, as an idle one sends nothing by itself.
  Walsender,
  // It holds the origin's lock, and makes the bulk reads.
  Capture,
  // It takes capture's questions while the other is busy.
  Inquiry,
  Catalog,
};

// From now on, any wait on `connection` shows in status if it lasts, and throws Unavailable if the connection is dead.
// `origin` and `server` must outlive the connection.
void watch_for_silence(pg::Connection& connection, SourceConnection kind, const OriginContext& origin,
                       const SourceServer& server, const std::stop_token& stop);

// Ends the walsender that an earlier connection of this origin has left on the slot, if there is one. Throws
// Unavailable if that does not end. `source` must hold the origin's lock.
void end_former_walsender(pg::Connection& source, const std::string& slot, const std::stop_token& stop);

}  // namespace fanlog::pg_source
