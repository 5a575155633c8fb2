#pragma once

#include <string_view>

#include "origin/swap/swap_connector.h"

namespace fanlog::pg_source {

// Both arguments are results of `take_inventory`.
SwapReview review_swap(std::string_view source_inventory, std::string_view successor_inventory);

}  // namespace fanlog::pg_source
