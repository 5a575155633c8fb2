#pragma once

#include <cstdint>

namespace fanlog::pg_source {

// What the source is asked to do with a large transaction that has not committed yet.
enum class OpenTransactions : uint8_t {
  Streamed,
  // The origin falls back to this until it restarts, once it could not take an open transaction.
  HeldUntilCommit,
};

}  // namespace fanlog::pg_source
