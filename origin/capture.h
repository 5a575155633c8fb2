#pragma once

#include <stop_token>

#include "origin/source.h"
#include "origin/swap/promotion.h"

namespace fanlog {

// The work of the capture thread. It connects to the source, begins or continues the stream, and has the source read
// its log into the live lane. After trouble it does all of that again. It returns only on a stop.
void run_capture(const OriginContext& origin, Source& source, const CaptureOutput& output, const SinkPast& past,
                 const std::stop_token& stop);

}  // namespace fanlog
