#include "support/postgres/psql_script.h"

#include "support/text/text.h"

namespace fanlog::pg {

std::string script_opening(Connection& database, std::string_view purpose) {
  const std::string name = database.execute("select current_database()").string();
  const std::string guard = fmt::format(
      "begin if current_database() <> {0} then raise 'run this in the database %', {0}; end if; end", quote_text(name));
  return fmt::format(R"(-- {}
-- Pipe this to psql, connected to the database {} as a superuser. If it stops, make it anew and run that.
\set ON_ERROR_STOP on
set client_encoding = 'UTF8';
set standard_conforming_strings = on;
set search_path = pg_catalog, pg_temp;
set default_transaction_isolation = 'read committed';
do {};
)",
                     printable(purpose), printable(name), quote_text(guard));
}

std::string role_of(Connection& connection) { return quote_name(connection.execute("select current_user").text()); }

bool is_superuser(Connection& connection) { return connection.execute("show is_superuser").text() == "on"; }

// The administrator's own session may be read-only by the same default, so the statements override that.
std::string remedy_for_read_only(Connection& connection) {
  const Result found = connection.execute(R"(
    select source = 'client', session_user, current_database() from pg_settings
    where name = 'default_transaction_read_only' and setting = 'on')");
  if (found.rows() == 0) return "";
  if (found.boolean(0, 0)) return "Take default_transaction_read_only out of the URL's `options`, or of PGOPTIONS";
  return fmt::format(
      "Run there: BEGIN READ WRITE; ALTER ROLE {} IN DATABASE {} SET default_transaction_read_only = off; COMMIT;",
      quote_name(found.text(0, 1)), quote_name(found.text(0, 2)));
}

}  // namespace fanlog::pg
