#pragma once

#include <memory>
#include <stop_token>

#include "origin/postgres/source_server.h"
#include "origin/postgres/wal/open_transactions.h"
#include "origin/postgres/watch/ddl_tracking.h"
#include "origin/source.h"

namespace fanlog::pg_source {

// Chooses the server, checks its settings and takes the origin's lock there.
std::unique_ptr<CaptureSession> open_capture_session(const OriginContext& origin, SourceServer& server,
                                                     DdlTracking& ddl, OpenTransactions& open_transactions,
                                                     const std::stop_token& stop);

}  // namespace fanlog::pg_source
