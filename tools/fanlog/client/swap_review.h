#pragma once

#include <string>

#include "origin/swap/swap_connector.h"
#include "topology/file.h"

// Tells the operator what applications would miss after a swap.
namespace fanlog {

// The inventories are the `event` of the two nodes' replies to Examine. A node of an older release sends none, and the
// review then says only that.
SwapReview review_inventories(const TopologyFile& file, const std::string& sink, const std::string& source_inventory,
                              const std::string& successor_inventory);

// Prints the findings on standard error, and the script, or the start of a long one, on standard output.
void show_review(const SwapReview& review, const std::string& sink);

}  // namespace fanlog
