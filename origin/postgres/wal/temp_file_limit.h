#pragma once

#include <string>

#include "origin/postgres/wal/lsn.h"
#include "support/postgres/connection.h"

// A bulk read builds its result in a temporary file on the source. That holds values uncompressed, so no length of log
// bounds it: only the server's temp_file_limit does.
namespace fanlog::pg_source {

// Whether the role may set the limit, or the server has one for it.
bool has_temp_file_limit(pg::Connection& source);

// If the role may, lowers the session's limit to suit a read of this much log, until the next call.
void limit_temp_files(pg::Connection& source, uint64_t log_bytes);

// Reads a little of the log after `position`, and tells whether a read of more like it would meet the limit. That
// spares the source the file, and an error in its log. `redecoding` is how far before that the slot starts.
bool sample_outgrows_its_log(pg::Connection& source, const std::string& slot, Lsn position, uint64_t redecoding);

// Whether a statement failed at the limit.
inline bool met_temp_file_limit(const pg::SqlError& refusal) { return refusal.sqlstate() == "53400"; }

}  // namespace fanlog::pg_source
