#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "scheme/change.h"

// Text values in PostgreSQL's binary format. The server's one process is what a large COPY waits for, so the sink
// takes the parsing off it.
namespace fanlog::pg {

// Appends the value that the type's input function makes of `text`. False, with `out` of no more use, unless `text`
// has the usual form that the type's output function gives.
using ToBinary = bool (*)(std::string_view text, std::string& out);

// Null for all but the most common built-in types.
ToBinary binary_form_of(int64_t type_oid);

// Appends a length and the value, as COPY and arrays hold them. An unchanged cell becomes NULL. False as for `form`.
bool append_binary(std::string& out, Cell cell, ToBinary form);

}  // namespace fanlog::pg
