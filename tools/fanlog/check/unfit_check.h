#pragma once

#include <string>

#include "scheme/rules/shape.h"
#include "tools/fanlog/check/database_check.h"

namespace fanlog {

// Searches the source for values that the sink's target would refuse, and names the rule that maps each column's. Where
// it cannot finish the search in a few seconds, it names the columns that may have some.
void look_for_unfit_values(const TopologyFile& file, const NodeSpec& sink, const Shape& shape, bool with_negative_zero,
                           NodeFindings& findings);

}  // namespace fanlog
