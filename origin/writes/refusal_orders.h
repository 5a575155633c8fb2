#pragma once

#include <chrono>

#include "origin/writes/write_rights.h"
#include "relay/control/control.h"

namespace fanlog {

// Carries out the operator's RetryWrites or DismissWrites, in transactions that last about `time_limit` each. A write
// that is tried again is judged by the present rows and rules. If it is refused again, its record stays as it was.
ControlReply order_refused_writes(const ControlRequest& request, WriteSession& session, WriteRights& rights,
                                  size_t changes_at_once, std::chrono::milliseconds time_limit);

}  // namespace fanlog
