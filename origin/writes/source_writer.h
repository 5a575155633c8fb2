#pragma once

#include <mutex>
#include <stop_token>

#include "origin/source.h"

namespace fanlog {

// The work of the origin's thread for writes, until a stop: it decides the proposals of sinks, reserves their blocks of
// sequences, and carries out `orders` for refused writes. It connects to the source only once a sink has `writes`.
// It holds `turn` while it may write, and writes nothing once the origin's notes say that the source is closed.
void run_source_writer(const OriginContext& origin, Source& source, OriginStatus& status, Requests& orders,
                       std::mutex& turn, const std::stop_token& stop);

}  // namespace fanlog
