#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "origin/postgres/catalog/id_map.h"
#include "scheme/rules/rules.h"
#include "support/postgres/connection.h"

// The steps that turn a sink's database into a source.
namespace fanlog::pg_source {

// Throws an Error if the database, which holds `catalog`, cannot become the source. It returns warnings of what would
// change, and leaves no trace.
std::vector<std::string> examine_successor(pg::Connection& database, const std::string& name, const Catalog& catalog,
                                           const Rules& captured);

// Throws an Error if a transaction stays open for some seconds, as a new slot would have to wait for it.
void require_no_long_transaction(pg::Connection& database, const std::stop_token& stop);

// Gives tables the replica identities that they had on the old source. A target does not get those, and without old
// rows the sinks that have rules would have to load again.
void log_old_rows_as_before(pg::Connection& source, const std::string& slot, const Catalog& catalog);

// Advances the sequences by a margin. The stream's values of them are some seconds old, and a lost source may have
// handed out more numbers than its rows show.
void move_sequences_on(pg::Connection& source);

// Pairs the database's objects with the stream's.
catalog::Succession succession_of(pg::Connection& database, const Catalog& stream, uint64_t promotions);

}  // namespace fanlog::pg_source
