#pragma once

#include <functional>
#include <stop_token>

#include "origin/postgres/origin.h"
#include "origin/postgres/shared.h"

// The new origin's part in a role swap. Until its checkpoint is saved, a start does all of it again.
namespace fanlog {

// Makes the sink's database the source, and forks the stream where that stands. `set_up` makes the slot and returns its
// position. False if the database holds no sink's position.
bool take_over(OriginShared& shared, pg::Connection& source, const SinkPast& past, const std::stop_token& stop,
               const std::function<SourcePosition()>& set_up);

// Lets applications write, if a takeover has yet to do so.
void finish_takeover(OriginShared& shared, pg::Connection& source, const SinkPast& past, const std::stop_token& stop);

// Keeps applications out of a sink's database. Throws an Error if a slot could not be made there at once.
void prepare_promotion(pg::Connection& database, const std::stop_token& stop);

// Whether a sink's database, which holds `catalog`, can become the source, and what would change. It leaves no trace.
ControlReply examine_successor(pg::Connection& database, const std::string& name, const Catalog& catalog,
                               const Rules& captured);

}  // namespace fanlog
