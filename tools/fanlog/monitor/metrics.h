#pragma once

#include <string>

#include "tools/fanlog/status/rows.h"

namespace fanlog::monitor {

// Gives the metrics in Prometheus's text format. docs/monitoring.md lists the names, which are a promise.
std::string to_metrics(const TreeStatus& status);

}  // namespace fanlog::monitor
