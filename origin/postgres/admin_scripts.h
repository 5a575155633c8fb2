#pragma once

#include <string>

// What a superuser runs through psql for an origin whose role is none. Nothing here changes the source at `url`.
namespace fanlog {

// Does all of `set_up_source` but the slot, and grants the role what it needs.
std::string source_setup_script(const std::string& origin, const std::string& url);

// Removes what `tear_down_source` had to leave. Empty if that is nothing.
std::string source_teardown_script(const std::string& origin, const std::string& url);

}  // namespace fanlog
