#pragma once

#include <string>
#include <vector>

#include "sink/target/target.h"
#include "support/postgres/connection.h"

namespace fanlog::pg {

// Raises `maintenance_work_mem` for this connection, to its share of what `builds` that run at once may use together. A
// value that someone has configured stays.
void allow_memory_for_indexes(Connection& connection, size_t builds);

// Runs the CREATE INDEX statements side by side, each in a transaction on a further connection. Returns for each
// whether it is known to have committed.
std::vector<bool> build_side_by_side(const TargetOptions& options, const std::vector<std::string>& statements);

}  // namespace fanlog::pg
