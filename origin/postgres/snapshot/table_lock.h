#pragma once

#include <functional>
#include <string>

#include "scheme/definition.h"
#include "support/postgres/connection.h"

// The lock under which a table is read. Both functions that take it return the table's present name, quoted, and call
// `on_wait` every few seconds while they wait, if it is set.
namespace fanlog::pg_source {

// Begins the transaction of a read. The lock comes before the snapshot, which would otherwise see a table that was
// rewritten in between as empty.
std::string begin_and_lock(pg::Connection& source, const Table& table, const std::function<void()>& on_wait);

// Lets the statements that wait for the table go ahead, and keeps the transaction with its snapshot.
void unlock(pg::Connection& source);

// The snapshot shows the catalog as it was, so `present` is another connection that shows it as it is.
std::string lock_again(pg::Connection& source, pg::Connection& present, const Table& table,
                       const std::function<void()>& on_wait);

// Returns the name of the snapshot of `begin_and_lock`. The table then stays locked until the transaction ends.
std::string export_snapshot(pg::Connection& source);
// Begins a transaction in such a snapshot, and locks the table that its maker knows as `name`. Throws Unavailable if a
// statement is in the way.
void begin_in_snapshot(pg::Connection& source, const std::string& snapshot, const Table& table,
                       const std::string& name);

}  // namespace fanlog::pg_source
