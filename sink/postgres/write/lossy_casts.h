#pragma once

#include <string_view>

namespace fanlog::pg {

// Whether a column of type `target` would round or pad some values of type `source` instead of refusing them. Both are
// as format_type spells them. An empty `source` stands for a type that is not known.
bool is_lossy_cast(std::string_view source, std::string_view target);

}  // namespace fanlog::pg
