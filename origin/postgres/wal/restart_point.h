#pragma once

#include <string>

#include "origin/postgres/wal/lsn.h"
#include "support/postgres/connection.h"

// Every read of a slot decodes again from the slot's restart position, which can only move to a record of the running
// transactions. The source logs one every 15 s, so after a backlog the walsender would decode much of it a second time.
namespace fanlog::pg_source {

// Has the source log such a record now, if that can be done at once.
void log_restart_point(pg::Connection& source, const std::string& slot);

// Confirms the log up to `synced`, and moves the restart position as far as is worth a second pass.
void advance_slot(pg::Connection& source, const std::string& slot, Lsn synced, bool has_restart_point);

}  // namespace fanlog::pg_source
