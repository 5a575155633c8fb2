#pragma once

#include <memory>

#include "sink/target/database_target.h"

// A database of a MySQL or MariaDB server as a target.
namespace fanlog {

// Finishes the DDL that the sink has committed to. Throws Unavailable while another instance of the sink has it open.
std::unique_ptr<DatabaseTarget> open_mysql_target(const TargetOptions& options);

// These two change nothing, and work while the sink runs.
ConflictPage read_mysql_conflicts(const TargetOptions& options, uint64_t after);
bool mysql_target_knows_sink(const TargetOptions& options);

// Removes all of the sink's own objects, and leaves its tables with the source's counters.
void teardown_mysql_target(const TargetOptions& options);

}  // namespace fanlog
