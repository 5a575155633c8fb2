#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "scheme/type.h"

namespace fanlog {

// People may write a quoted literal of a `where` in more ways than a cell has. This spells one so that `sort_key` reads
// it like a cell of `kind`. It gives nothing if the text is no such value.
std::optional<std::string> normalize_literal(ValueKind kind, std::string_view text);

// The bytes of a literal in either of PostgreSQL's formats for bytea, or nothing if it is in neither.
std::optional<std::string> read_bytes_literal(std::string_view text);

}  // namespace fanlog
