#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "origin/source.h"

// A source logs a commit before its readers see it, and a synchronous standby can keep the two apart for long. A sink
// that has passed such a commit in the live lane would get it neither from there nor from a snapshot taken meanwhile.
// So loads and audits wait until the stream's commits are visible.
namespace fanlog {

// Returns when every later snapshot will see all that the stream holds now.
void await_visible_commits(ReadSession& session, const OriginContext& origin, const std::stop_token& stop);

// Polls until `hindrance` returns nothing. If that takes long, status shows what loads and audits are waiting for.
void await_before_reading(Troubles& troubles, const std::function<std::string()>& hindrance,
                          const std::stop_token& stop);

}  // namespace fanlog
