#pragma once

#include <string>

#include "origin/source_options.h"
#include "scheme/rules/rules.h"
#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// Adds to `findings` what the origin's role lacks to read the tables that `rules` choose: rights, or connections. It
// asks the source's own catalog, so that it can tell before Fanlog's functions may be installed.
void check_role(pg::Connection& source, const std::string& slot, const Rules& rules, SourceFindings& findings);

}  // namespace fanlog::pg_source
