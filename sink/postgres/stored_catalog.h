#pragma once

#include <string>

#include "scheme/definition.h"
#include "support/postgres.h"

namespace fanlog {

// The source's definitions as of the sink's position. The sink may be running.
Catalog read_stored_catalog(pg::Connection& target, const std::string& sink);

}  // namespace fanlog
