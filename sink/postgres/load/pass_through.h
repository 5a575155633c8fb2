#pragma once

#include <span>
#include <vector>

#include "scheme/binary_rows.h"
#include "sink/postgres/session.h"
#include "sink/postgres/write/layout.h"

// Rows that come in the binary format of COPY go into the target as they are. The server cannot tell the bytes of one
// type from those of another of the same size, so the types are compared first.
namespace fanlog::pg {

// Whether the destination's columns have these forms.
bool has_forms(Session& session, const Destination& destination, const std::vector<BinaryColumn>& columns);

// Adds the rows, which all have the same columns. Throws Unavailable unless the destination has their forms.
void pass_through(Session& session, const Destination& destination, std::span<const BinaryRows> rows);

}  // namespace fanlog::pg
