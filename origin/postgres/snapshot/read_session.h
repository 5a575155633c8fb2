#pragma once

#include <memory>
#include <stop_token>

#include "origin/postgres/source_server.h"
#include "origin/postgres/watch/ddl_tracking.h"
#include "origin/source.h"

namespace fanlog::pg_source {

std::unique_ptr<ReadSession> open_read_session(const OriginContext& origin, SourceServer& server, DdlTracking& ddl,
                                               ReadPurpose purpose, const std::stop_token& stop);

}  // namespace fanlog::pg_source
