#pragma once

#include <string>

#include "topology/file.h"

// What an administrator runs through psql for an origin whose role is no superuser. Nothing here changes the source at
// `url`.
namespace fanlog {

// Installs Fanlog's functions and event triggers, and grants the role what it needs to do the rest through them.
std::string source_setup_script(const std::string& origin, const std::string& url, DdlCapture ddl);

// Removes what `tear_down_source` had to leave. Empty if that is nothing.
std::string source_teardown_script(const std::string& origin, const std::string& url);

}  // namespace fanlog
