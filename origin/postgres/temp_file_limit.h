#pragma once

#include <cstdint>

#include "support/postgres.h"

// A bulk read builds its result in a temporary file on the source. That holds values uncompressed, so no length of log
// bounds it: only the server's temp_file_limit does.
namespace fanlog {

// Whether the role may set the limit, or the server has one for it.
bool has_temp_file_limit(pg::Connection& source);

// Lowers the session's limit to `bytes` if the role may, until the next call.
void limit_temp_files(pg::Connection& source, uint64_t bytes);

// Whether a statement failed at the limit.
inline bool met_temp_file_limit(const pg::SqlError& refusal) { return refusal.sqlstate() == "53400"; }

}  // namespace fanlog
