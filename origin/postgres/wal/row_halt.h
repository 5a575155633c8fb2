#pragma once

#include <stop_token>

#include "origin/postgres/shared.h"
#include "origin/postgres/wal/unsendable_row.h"

namespace fanlog {

// Halts capture at a row that the source cannot send, with every earlier commit in the live lane. Returns on a stop, or
// once `fanlog skip` has had the lane and the slot pass over the row's transaction, whose tables then load again.
void halt_at_row(OriginShared& shared, pg::Connection& source, const UnsendableRow& row, const std::stop_token& stop);

}  // namespace fanlog
