#pragma once

#include <string>

#include "scheme/definition.h"

namespace fanlog::pg_source::catalog {

// Tells people what became of one object, as in "altered table public.t: added index t_at, dropped column note".
// `before` is null for a new object, and `after` for a dropped one. The text is empty if only the origin's own
// bookkeeping differs, or a materialized view was refreshed.
std::string change_text(const Definition* before, const Definition* after);

}  // namespace fanlog::pg_source::catalog
