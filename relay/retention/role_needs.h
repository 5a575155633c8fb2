#pragma once

#include "relay/control/report.h"

namespace fanlog::link {

// Whether a sink keeps frames that only further frames can free: until its loads have ended, and until the answers to
// its audit have come.
bool keeps_frames_until_more_come(const RoleReport& sink);

}  // namespace fanlog::link
