#pragma once

#include <string>
#include <vector>

#include "sink/target/database_target.h"

// What commands do on a PostgreSQL target, each over a connection of its own.
namespace fanlog {

// Returns what would keep the sink from running, each with its remedy. It changes nothing and takes no lock.
std::vector<std::string> check_postgres_target(const TargetOptions& options);

// Returns the script that a superuser runs through psql for a sink whose role is not one. It changes nothing.
std::string target_setup_script(const TargetOptions& options);

// Returns the sink's conflicts after that number. It changes nothing.
ConflictPage read_postgres_conflicts(const TargetOptions& options, uint64_t after);

// Removes the sink's records, conflicts and staging tables, and the schema `fanlog` once nothing is left in it. The
// replicated tables stay. Throws Unavailable while the sink runs.
void teardown_postgres_target(const TargetOptions& options);

// Returns what `fanlog check` notes of a target, beside its obstacles.
std::vector<std::string> advise_on_postgres_target(const TargetOptions& options, uint32_t apply_connections,
                                                   const Rules& rules);

// Whether the sink has withheld objects. A reshape with `is_leaving` builds them, and must come before the teardown.
// That ends the capture of local writes, so this throws an Error while the teardown would refuse because of those.
bool postgres_target_awaits_objects(const TargetOptions& options);

}  // namespace fanlog
