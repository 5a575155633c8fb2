#pragma once

#include "tools/fanlog/monitor/http_server.h"
#include "tools/fanlog/monitor/watcher.h"

namespace fanlog::monitor {

// The answer to a request that has passed the gate.
Response respond(const Request& request, const Watcher& watcher);

}  // namespace fanlog::monitor
