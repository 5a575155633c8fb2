#pragma once

#include "origin/postgres/shared.h"

// A load is only right if the stream has every change of the table after the load's snapshot, and describes the table
// as that snapshot has it.
namespace fanlog {

// To be asked before the snapshot is taken. False if the table is about to be published. Throws an Error with the
// remedy if it cannot be.
bool is_published(OriginShared& shared, pg::Connection& source, const Table& table);

// To be called while the snapshot's transaction holds the table. Without event triggers the stream may not yet have DDL
// that the snapshot saw, and a sink could not take the rows. This throws Unavailable then.
void require_current_definition(OriginShared& shared, pg::Connection& source, TableId table);

}  // namespace fanlog
