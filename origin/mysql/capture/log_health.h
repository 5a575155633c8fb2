#pragma once

#include "origin/mysql/capture/log_tracker.h"
#include "origin/source.h"

namespace fanlog::mysql_source {

// No slot keeps the server from purging its log, so the operator is told well before that would cost a reload. This
// also warns of settings that have changed.
SourceHealth inspect_log(mysql::Connection& connection, const Numbering& numbering,
                         const LogTracker::Progress& progress);

}  // namespace fanlog::mysql_source
