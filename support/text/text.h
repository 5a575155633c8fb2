#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fanlog {

// `text` with control characters escaped, so that it cannot steer a terminal or forge a log line.
std::string printable(std::string_view text);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Whether `text` matches `pattern`, in which `*` is any run of characters and all else is literal.
bool glob_matches(std::string_view pattern, std::string_view text);

// An SQL identifier in double quotes, as PostgreSQL and SQLite read it.
std::string quote_name(std::string_view name);
std::string quote_name(std::string_view schema, std::string_view name);

// An SQL string in single quotes, for SQLite and for PostgreSQL with standard_conforming_strings.
std::string quote_text(std::string_view text);

}  // namespace fanlog
