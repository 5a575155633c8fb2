#pragma once

#include <string>
#include <vector>

#include "scheme/rules/rules.h"
#include "support/postgres/connection.h"

namespace fanlog::pg {

// Returns what `fanlog check` notes of a target that applications are to write, each with its remedy.
std::vector<std::string> advise_on_writes(Connection& connection, const Rules& rules);

}  // namespace fanlog::pg
