#pragma once

#include <functional>
#include <vector>

#include "scheme/frames/section.h"

namespace fanlog {

// Calls `take` for each change of one frame's sections, in the order that the source made them.
void visit_in_source_order(const std::vector<RowSection>& sections,
                           const std::function<void(size_t section, const Commit&, const Change&)>& take);

}  // namespace fanlog
