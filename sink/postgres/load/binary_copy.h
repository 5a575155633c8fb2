#pragma once

#include <span>
#include <string>
#include <vector>

#include "scheme/change.h"
#include "sink/postgres/session.h"

namespace fanlog::pg {

// Adds rows as `copy_rows` does, up to the first with a value that has no binary form here. Returns the rest.
std::span<const Row> copy_in_binary(Session& session, const std::string& table, const std::vector<std::string>& columns,
                                    std::span<const Row> rows);

}  // namespace fanlog::pg
