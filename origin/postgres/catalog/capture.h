#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "origin/postgres/catalog/id_map.h"
#include "scheme/definition.h"
#include "support/postgres.h"

// How a PostgreSQL source tells of its definitions: event triggers insert them, inside the DDL's own transaction, into
// the table fanlog.scheme_event, which only Fanlog's functions can write. Several origins may share all of this.
namespace fanlog::catalog {

// Creates or updates the schema `fanlog` with its table, functions and event triggers. It changes nothing, and is
// quick, if they are current. From then on DDL leaves no table without a replica identity.
void install(pg::Connection& source);

// What `install` runs, for a superuser's transaction. It takes back all grants on Fanlog's functions. The other calls
// here, but `uninstall`, need only EXECUTE on the functions fanlog.ddl_origin_*.
std::string install_script();

// Whether all that `install` makes is there and enabled.
bool is_installed(pg::Connection& source);

// Gives a replica identity to each table that would refuse updates once published. Waits only briefly for a table's
// lock, and returns the names of those that it must try again.
std::vector<std::string> give_identities(pg::Connection& source);

// Has the source log the table's whole old rows. False if the table was busy.
bool log_old_rows(pg::Connection& source, const Table& table);

// Commits an event with every definition, which no concurrent DDL can outdate. False if DDL was in the way.
bool record_whole_catalog(pg::Connection& source);

// Every definition as it is now, as a whole change. Needs `install`. Throws Unavailable if DDL is in the way.
CatalogChange describe(pg::Connection& source);

// Reads the inserts into fanlog.scheme_event, whose one column is text.
constexpr std::string_view kEventSchema = "fanlog";
constexpr std::string_view kEventTable = "scheme_event";
struct Event {
  // A table's and a column's `source_id` is its oid or attnum, and so is its `id` until a promotion.
  CatalogChange change;
  // The trigger could not describe what a statement did, and this is why. Only a whole catalog makes up for it.
  std::string failure;
  // `change` holds and rows are safe, but other definitions may be behind: after GRANT, or when DDL transactions
  // overlapped. Call `give_identities` and `record_whole_catalog` soon.
  bool outdated = false;
};
// A rewrite is an event of its own, just before the one with the table's new definition.
//
// `known` is the catalog that the earlier events made. With it, a definition that was read before another
// transaction's newer one committed is left out, and a new enum label leaves `text_form` alone.
Event parse_event(std::string_view text, const Catalog& known = {}, const IdMap& ids = {});

std::vector<SequenceValue> read_sequences(pg::Connection& source);

// Undoes `install`, and gives tables back the replica identities that they had. Call it with no Fanlog publication
// left.
void uninstall(pg::Connection& source);
// The same as a script for psql.
std::string uninstall_script(pg::Connection& source);

}  // namespace fanlog::catalog
