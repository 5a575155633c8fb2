#pragma once

#include <string>

#include "support/postgres/connection.h"

// The origin as a synchronous standby of its source. `name` is its application_name.
namespace fanlog::pg_source {

// Whether synchronous_standby_names lists it, or `*`.
bool may_be_synchronous_standby(pg::Connection& source, const std::string& name);

// Whether commits wait for it now. A role that may not see the walsenders learns only whether it is listed.
bool is_synchronous_standby(pg::Connection& source, const std::string& name);

}  // namespace fanlog::pg_source
