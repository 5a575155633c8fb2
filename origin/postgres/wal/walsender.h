#pragma once

#include <cstdint>
#include <functional>

#include "origin/postgres/wal/slot_decoder.h"

namespace fanlog::pg_source {

enum class RowFormat : uint8_t {
  Text,
  // Values come in binary and in the database's own encoding, which gets past a row that has no text. See
  // unsendable_row.h.
  AsStored,
};

// Opens a replication connection that is sending the slot's messages.
pg::Connection start_walsender(SlotDecoder& slot, RowFormat format);

// Says whether a bulk read should take over, given how far the log is read and where it ends.
using WantsBulkRead = std::function<bool(Lsn read, Lsn end)>;

// Reads the slot through a walsender. It returns on a stop, or between two transactions once `wants_bulk_read` says so
// or a huge value has come.
void follow_walsender(SlotDecoder& slot, const WantsBulkRead& wants_bulk_read);

}  // namespace fanlog::pg_source
