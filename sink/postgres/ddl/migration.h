#pragma once

#include <string>

#include "sink/postgres/ddl/ledger.h"
#include "sink/postgres/ddl/migration_state/goal_and_outcome.h"
#include "support/postgres/connection.h"

namespace fanlog::ddl {

// Takes the target from what the ledger says to the goal, within the caller's transaction, and saves the ledger. After
// an exception the ledger is ahead of the target, and must be read again.
Outcome migrate(pg::Connection& connection, Ledger& ledger, const std::string& sink, Goal goal);

// Creates one part of a table unless the ledger has it, whether or not the table is loading.
void build_part_now(pg::Connection& connection, Ledger& ledger, const std::string& sink, const Object& part);

}  // namespace fanlog::ddl
