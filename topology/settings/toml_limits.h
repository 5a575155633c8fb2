#pragma once

#include <string>
#include <string_view>

namespace fanlog {

// Throws a UsageError with the line if a key has too many parts, brackets nest too deep, or there are too many values.
// It must come before the TOML parser, which recurses once for each part of a dotted key, with no limit of its own.
void require_toml_within_limits(std::string_view toml, const std::string& file_name);

}  // namespace fanlog
