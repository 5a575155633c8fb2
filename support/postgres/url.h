#pragma once

#include <string_view>

namespace fanlog::pg {

// Whether it is a URL or a string of keywords that libpq would take. It does not look at the details.
bool is_connection_string(std::string_view text);

// Throws a UsageError, which does not repeat the text, if libpq would misread a password in it.
void check_connection_string(std::string_view text);

}  // namespace fanlog::pg
