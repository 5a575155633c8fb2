#pragma once

#include <memory>

#include "sink/target/database_target.h"

namespace fanlog {

// Throws Unavailable if the database is down or the sink is already running there.
//
// A change of a loading table's columns, their types or text forms, or its key can void the rows loaded so far.
// `reshape` then returns that table, and its load must start again with `begin_load`.
std::unique_ptr<DatabaseTarget> open_postgres_target(const TargetOptions& options);

}  // namespace fanlog
