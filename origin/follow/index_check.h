#pragma once

#include "origin/marker_wait.h"

namespace fanlog {

struct IndexVerdict {
  // The name of a table whose index differs from the source. That index is built anew, and its sinks load again.
  std::optional<std::string> wrong_table;
  // How many rows the source has of the views' own table.
  uint64_t rows = 0;
};

// An audit compares a following table with the origin's own rows, so those have to be compared with the source. This
// does that for each index that the views need, while the source is being written.
IndexVerdict check_indexes(const Routing::Views& views, const OriginContext& origin, ReadSession& session,
                           const MarkerWait& markers, const std::stop_token& stop);

}  // namespace fanlog
