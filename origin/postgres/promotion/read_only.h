#pragma once

#include <stop_token>

#include "support/postgres/connection.h"

// Keeps applications from writing to a database that is not the source. It is a default, which a session can override.
// A session reads it when it connects, so each change also ends the sessions that are there, but for Fanlog's own.
namespace fanlog::pg_source {

void close_to_writes(pg::Connection& database, const std::stop_token& stop);
void open_to_writes(pg::Connection& database, const std::stop_token& stop);
// Closes it to writes, and also keeps all but superusers from connecting, as no slot sees what they might write.
void bar_sessions(pg::Connection& database, const std::stop_token& stop);
// Puts the connection limit back, if sessions are barred. `open_to_writes` does so too.
void admit_sessions(pg::Connection& database);
// Whether a swap had closed the database when this connection was made.
bool was_closed(pg::Connection& database);

}  // namespace fanlog::pg_source
