#pragma once

#include <string>

#include "origin/postgres/ddl_capture.h"
#include "origin/source_options.h"
#include "scheme/definition.h"
#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// Describes the source, and adds to `findings` what capturing the origin's tables would cost the application, or why it
// cannot be done. It changes nothing: Fanlog's objects exist only in a transaction that nobody else sees, if they are
// not there yet.
Catalog check_capture(pg::Connection& source, const Topology& topology, const std::string& origin, DdlCapture ddl,
                      SourceFindings& findings);

}  // namespace fanlog::pg_source
