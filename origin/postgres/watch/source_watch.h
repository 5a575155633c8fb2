#pragma once

#include <memory>
#include <stop_token>

#include "origin/postgres/source_server.h"
#include "origin/postgres/watch/ddl_tracking.h"
#include "origin/source.h"

namespace fanlog::pg_source {

// The watch scans the catalog, keeps the publication in line with the rules, and notices when somebody has altered the
// publication or removed Fanlog's triggers.
std::unique_ptr<SourceWatch> open_source_watch(const OriginContext& origin, const SourceServer& server,
                                               DdlTracking& ddl, const std::stop_token& stop);

}  // namespace fanlog::pg_source
