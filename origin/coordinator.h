#pragma once

#include <stop_token>

#include "origin/source.h"
#include "origin/swap/demotion.h"

namespace fanlog {

// The work of the coordinator thread, which is all that an origin does beside reading the log. It has the catalog
// scanned, puts activations, joins, sequences and the operator's requests into the stream, and starts loads and audits.
// It returns only on a stop.
void run_coordinator(const OriginContext& origin, Source& source, OriginStatus& status, Requests& requests,
                     Demotion& demotion, const std::stop_token& stop);

}  // namespace fanlog
