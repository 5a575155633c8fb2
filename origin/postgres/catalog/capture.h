#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "origin/postgres/catalog/event.h"
#include "scheme/definition.h"
#include "support/postgres/connection.h"

// Fanlog's own objects on a source: the schema `fanlog` with the functions that describe and publish, and the event
// triggers where they are allowed. Several origins may share all of this.
namespace fanlog::pg_source::catalog {

enum class Triggers : uint8_t { IfAllowed, NotNeeded };

struct Installation {
  // Whether the origin can do with the functions as they are. Older ones do only if its role may not replace them.
  bool has_functions = false;
  // Whether they are of this version or a later one.
  bool has_newest_functions = false;
  // Whether all event triggers are there and enabled.
  bool has_triggers = false;
  // Whether the connection's role may replace or remove the functions, or make them where there are none.
  bool may_install = false;
};
Installation find_installation(pg::Connection& source);

// Creates or updates what is missing, and is quick if nothing is. Returns whether the event triggers are there.
bool install(pg::Connection& source, Triggers triggers = Triggers::IfAllowed);

// An administrator runs these two in place of `install`. The first takes back all grants on Fanlog's functions. The
// other calls of this library, except `uninstall`, need only EXECUTE on the functions fanlog.ddl_origin_*.
std::string functions_script();
std::string triggers_script();
// An administrator's transaction begins with this script, which keeps the application's event triggers quiet.
std::string quiet_script();

// Drops the event triggers if no origin reads their events and this role may.
void drop_unused_triggers(pg::Connection& source);

// Returns every definition as it is now. It needs `install`, and throws Unavailable if DDL is in the way.
CatalogChange describe(pg::Connection& source);
// Does the same through temporary functions, in a transaction that it rolls back. The role needs only TEMPORARY, which
// every role has by default. After an error the connection is of no more use.
CatalogChange describe_without_installing(pg::Connection& source);

std::vector<SequenceValue> read_sequences(pg::Connection& source);

// Undoes `install`, and gives tables back the replica identities that they had. Call it with no Fanlog publication
// left.
void uninstall(pg::Connection& source);
// Returns a script for psql that does what `uninstall` does.
std::string uninstall_script(pg::Connection& source);

}  // namespace fanlog::pg_source::catalog
