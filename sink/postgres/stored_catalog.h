#pragma once

#include <string>

#include "scheme/definition.h"
#include "support/postgres/connection.h"

namespace fanlog {

// The source's definitions as of the sink's position. The sink may be running.
Catalog read_stored_catalog(pg::Connection& target, const std::string& sink);

// Makes the objects that a stopped sink found on its target count as built by it, so that it drops them with the
// source.
void claim_adopted_objects(pg::Connection& target, const std::string& sink);

}  // namespace fanlog
