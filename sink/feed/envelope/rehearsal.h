#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sink/target/rehearsal.h"

namespace fanlog::envelope {

// Finds the tables that would share a topic, which a feed refuses. `topics_of` is that of the feed's Outlet.
Rehearsal rehearse(const ExpectedLoad& load,
                   const std::function<std::vector<std::string>(const TableName&)>& topics_of);

}  // namespace fanlog::envelope
