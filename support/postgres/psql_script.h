#pragma once

#include <string>
#include <string_view>

#include "support/postgres/connection.h"

// Pieces of the scripts that Fanlog prints for an administrator to pipe to psql.
namespace fanlog::pg {

// A comment with `purpose`, and statements that stop the script at an error or in another database than `database`'s.
std::string script_opening(Connection& database, std::string_view purpose);

// The connection's role, quoted.
std::string role_of(Connection& connection);
bool is_superuser(Connection& connection);

// What gives the connection's role sessions that may write, as a remedy. It is empty if they may already.
std::string remedy_for_read_only(Connection& connection);

}  // namespace fanlog::pg
