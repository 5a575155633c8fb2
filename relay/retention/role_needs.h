#pragma once

#include "relay/control/report.h"

namespace fanlog::link {

// Whether a sink cannot release its frames until further frames arrive. That is so until its loads have ended, and
// until the answers to its audit have come.
bool keeps_frames_until_more_come(const RoleReport& sink);

}  // namespace fanlog::link
