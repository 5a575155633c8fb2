#pragma once

#include <stop_token>

#include "origin/source.h"

namespace fanlog {

// Lets a thread that reads the source have work done on the capture thread, and wait for it.
class MarkerWait {
 public:
  // Make it before the session whose markers it waits for.
  MarkerWait(const OriginContext& origin, const Source& source, std::stop_token stop)
      : origin_(origin), source_(source), stop_(std::move(stop)), moves_(source.moves()) {}

  // Returns once `action` has run at a new marker. Throws Unavailable on a stop, or if the source has moved to another
  // server, and the action then never runs. So it may refer to the caller's variables.
  void run(MarkerWriter& session, const Markers::Action& action) const;

 private:
  const OriginContext& origin_;
  const Source& source_;
  const std::stop_token stop_;
  const uint64_t moves_;
};

}  // namespace fanlog
