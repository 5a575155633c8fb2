#pragma once

#include <string_view>

namespace fanlog {

// A RefusedWrite with this reason is no refusal. It has the changes that would bring back what "copy-wins" overwrote.
constexpr std::string_view kOverwrittenReason = "overwritten";

}  // namespace fanlog
