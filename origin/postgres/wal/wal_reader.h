#pragma once

#include "origin/postgres/wal/slot_decoder.h"

namespace fanlog::pg_source {

// Reads the slot into the live lane, and returns on a stop or when capture should connect anew. After an exception
// the lane may have an open transaction.
void read_wal(SlotDecoder& slot);

}  // namespace fanlog::pg_source
