#pragma once

#include <functional>
#include <memory>

#include "sink/batch/target.h"

namespace fanlog::pg {

// Ends a wait for a lock in the open transaction before it can be felt as a stall.
constexpr const char* kImpatience = "set local lock_timeout = '500ms'";

// `on_commit` is called before the commit is sent, and is destroyed with the transaction.
std::unique_ptr<SideTransaction> open_side_transaction(const TargetOptions& options, std::function<void()> on_commit);

}  // namespace fanlog::pg
