#pragma once

#include "origin/postgres/wal/slot_decoder.h"
#include "origin/postgres/wal/unsendable_row.h"

namespace fanlog::pg_source {

// Halts capture at a row that the source cannot send, with every earlier commit in the live lane. Returns on a stop, or
// once `fanlog skip` has had the lane and the slot pass over the row's transaction, whose tables then load again.
void halt_at_row(SlotDecoder& slot, const UnsendableRow& row);

}  // namespace fanlog::pg_source
