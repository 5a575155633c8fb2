#include "origin/postgres/admin_scripts.h"

#include "origin/postgres/catalog/capture.h"
#include "origin/postgres/setup.h"
#include "support/psql_script.h"
#include "support/text.h"

namespace fanlog {
namespace {

constexpr const char* kGiveIdentities =
#include "origin/postgres/give_identities.sql.inc"
    ;

std::string installation() {
  return fmt::format(R"(
-- The event triggers that record DDL, and their functions and tables.
begin;
{}
-- Origins that ran meanwhile read every definition again.
select fanlog.ddl_emit('{{"outdated": true}}');
commit;
)",
                     catalog::install_script());
}

std::string grants(pg::Connection& source) {
  const std::string role = pg::role_of(source);
  return fmt::format(R"(
-- The role reads the log, reads whole tables for loads and audits, and calls the functions made for origins.
alter role {0} replication bypassrls;
grant pg_read_all_data to {0};
select format('grant execute on function %s to %s', oid::regprocedure, {1}) from pg_proc
where pronamespace = 'fanlog'::regnamespace and starts_with(proname, 'ddl_origin_') \gexec
)",
                     role, quote_text(role));
}

std::string publication(pg::Connection& source, const std::string& name) {
  return fmt::format(R"(
select not exists (select from pg_publication where pubname = {0}) as unpublished \gset
\if :unpublished
{1}
-- A slot that has outlived its publication has missed changes. Without it, the origin notices.
select pg_drop_replication_slot(slot_name) from pg_replication_slots
where slot_name = {0} and database = current_database();
{2};
\endif
)",
                     quote_text(name), kGiveIdentities, publication_sql(source, name));
}

}  // namespace

std::string source_setup_script(const std::string& origin, const std::string& url) {
  const std::string name = slot_name(origin);
  pg::Connection source(url, {.application_name = name});
  return pg::script_opening(source, fmt::format("Prepares the source of the Fanlog origin {}.", origin)) +
         (catalog::is_installed(source) ? "" : installation()) + (pg::is_superuser(source) ? "" : grants(source)) +
         publication(source, name);
}

std::string source_teardown_script(const std::string& origin, const std::string& url) {
  const std::string name = slot_name(origin);
  pg::Connection source(url, {.application_name = name});
  if (pg::is_superuser(source)) return "";
  return pg::script_opening(
             source, fmt::format("Removed the slot of {}. Its role may not remove the rest; this does.", origin)) +
         fmt::format(R"(set lock_timeout = '2s';
drop publication if exists {0};
select not exists (select from pg_publication where starts_with(pubname, 'fanlog_')) as is_last \gset
\if :is_last
select exists (select from pg_class where relname = 'scheme_event' and relnamespace = to_regnamespace('fanlog'))
  as is_installed \gset
\if :is_installed
{1}\endif
\endif
)",
                     quote_name(name), catalog::uninstall_script(source));
}

}  // namespace fanlog
