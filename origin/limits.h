#pragma once

#include <cstddef>
#include <cstdint>

#include "origin/stream/lane_writer.h"
#include "scheme/audit.h"

namespace fanlog {

// The size limits of an origin's work. Tests lower them, so that small tables reach every path.
struct OriginLimits {
  // A load ends a step, after which a sink can commit and resume, at this many bytes of rows.
  size_t load_step_bytes = size_t{768} << 10U;
  // A load begins no further range when its lane is this far ahead of its fastest sink. A step is three frames.
  uint64_t load_lead_frames = 1024;
  // So many loads are connected to the source at once, and a sink is sent so many lanes at once.
  size_t loads_at_once = 4;
  size_t audits_at_once = 2;
  // An audit's answer holds at most this many bytes of rows.
  size_t audited_row_bytes = kMostAuditedRowBytes;
  // At a start the origin reads the queue from the last checkpoint on, so this bounds how long a start takes.
  uint64_t bytes_between_checkpoints = uint64_t{128} << 20U;
  // One source transaction takes about this many bytes of proposals, and writes at most so many changes at once.
  uint64_t proposal_bytes = uint64_t{2} << 20U;
  size_t changes_at_once = 8192;
  // The ledger knows at least this many of each sink's latest proposals.
  uint64_t ledger_length = 1'000'000;
  LaneLimits lanes;
};

}  // namespace fanlog
