#pragma once

#include <string>
#include <vector>

#include "scheme/definition.h"

namespace fanlog::pg_source::catalog {

// The NativeMasker of a PostgreSQL source. See origin/stream/masked_scheme.h.
std::string mask_native(const Definition& masked, const std::vector<ColumnId>& columns);

}  // namespace fanlog::pg_source::catalog
