#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sink/target/database_target.h"

// A SQLite file as a target. The options' `url` is "sqlite:/absolute/path".
namespace fanlog {

// Creates the file if need be. Throws Unavailable while another instance of the sink has it open.
std::unique_ptr<DatabaseTarget> open_sqlite_target(const TargetOptions& options);

// Returns what would keep the sink from working, each with its remedy. It changes nothing.
std::vector<std::string> check_sqlite_target(const TargetOptions& options);

// Returns the sink's conflicts after that number. It changes nothing.
ConflictPage read_sqlite_conflicts(const TargetOptions& options, uint64_t after);

// Removes all of the sink's own objects, and leaves its tables. Throws an Error while the sink runs.
void teardown_sqlite_target(const TargetOptions& options);

}  // namespace fanlog
