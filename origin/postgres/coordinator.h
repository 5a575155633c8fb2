#pragma once

#include <stop_token>

#include "origin/postgres/shared.h"

namespace fanlog {

// All that an origin does to its source beside reading the log: it has the catalog described, puts activations, joins,
// sequences and the operator's requests into the stream, and starts loads and audits. Returns on a stop.
void run_coordinator(OriginShared& shared, const std::stop_token& stop);

}  // namespace fanlog
