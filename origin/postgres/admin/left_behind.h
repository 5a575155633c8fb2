#pragma once

#include <string>
#include <vector>

#include "scheme/definition.h"
#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// A sentence for each kind of thing that the source holds and that is not replicated, with the names of some.
// `catalog` is the source's.
std::vector<std::string> list_left_behind(pg::Connection& source, const Catalog& catalog);

}  // namespace fanlog::pg_source
