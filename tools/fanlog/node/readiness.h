#pragma once

namespace fanlog {

// Tells the service manager, if one started this process, that the start has succeeded. See sd_notify(3).
void announce_readiness();

}  // namespace fanlog
