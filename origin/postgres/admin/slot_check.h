#pragma once

#include <string>

#include "origin/source_options.h"
#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// Adds to `findings` why the origin could not make its slot or read on from it, and what could later take the slot
// away. Call it only if the role may replicate.
void check_slot(pg::Connection& source, const SourceOptions& options, const std::string& stream,
                SourceFindings& findings);

}  // namespace fanlog::pg_source
