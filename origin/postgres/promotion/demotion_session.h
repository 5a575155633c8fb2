#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "origin/postgres/source_server.h"
#include "origin/swap/swap_sessions.h"

// What a role swap does in the old source.
namespace fanlog::pg_source {

std::unique_ptr<DemotionSession> open_demotion_session(const std::string& origin, const SourceServer& server,
                                                       const std::stop_token& stop);

// Read-only is only a default that a session can override, so this asks the slot whether anybody wrote after `end`.
bool slot_has_changes_after(pg::Connection& source, const std::string& slot, Lsn end);

// Throws an Error if the origin is the server's only synchronous standby, which it will not be any more.
void require_commits_not_to_wait(pg::Connection& source, const std::string& slot);

}  // namespace fanlog::pg_source
