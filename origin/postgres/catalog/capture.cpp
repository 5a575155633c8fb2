#include "origin/postgres/catalog/capture.h"

#include <thread>

#include "origin/postgres/catalog/polite_locks.h"
#include "support/text/text.h"

namespace fanlog::pg_source::catalog {
namespace {

// Raise it with any change of the scripts.
constexpr int kScriptsVersion = 7;
// An origin that may not replace the scripts works with these or later ones. Raise it when it needs more of them.
constexpr int kOldestUsableScripts = 4;

constexpr const char* kQuiet =
#include "origin/postgres/catalog/sql/quiet.sql.inc"
    ;

constexpr const char* kDropFunctions =
#include "origin/postgres/catalog/sql/drop_functions.sql.inc"
    ;

constexpr const char* kCreateTables =
#include "origin/postgres/catalog/sql/tables.sql.inc"
    ;

// These only read, and call nothing of Fanlog's but each other. A function in the language SQL must come after all that
// it calls.
constexpr const char* kCreateDescribers =
#include "origin/postgres/catalog/sql/dependencies.sql.inc"
#include "origin/postgres/catalog/sql/describe.sql.inc"
#include "origin/postgres/catalog/sql/describe_extension.sql.inc"
#include "origin/postgres/catalog/sql/describe_extras.sql.inc"
#include "origin/postgres/catalog/sql/describe_family.sql.inc"
#include "origin/postgres/catalog/sql/describe_keys.sql.inc"
#include "origin/postgres/catalog/sql/describe_search.sql.inc"
#include "origin/postgres/catalog/sql/describe_table.sql.inc"
    ;

constexpr const char* kCreateOtherFunctions =
#include "origin/postgres/catalog/sql/identity.sql.inc"
#include "origin/postgres/catalog/sql/publishing.sql.inc"
#include "origin/postgres/catalog/sql/publishing_steps.sql.inc"
#include "origin/postgres/catalog/sql/record.sql.inc"
#include "origin/postgres/catalog/sql/stamps.sql.inc"
#include "origin/postgres/catalog/sql/triggers.sql.inc"
//
#include "origin/postgres/catalog/sql/origin_calls.sql.inc"
//
#include "origin/postgres/catalog/sql/lock_down.sql.inc"
    ;

constexpr const char* kCreateTriggers =
#include "origin/postgres/catalog/sql/hooks.sql.inc"
    ;

constexpr const char* kListRestorations =
#include "origin/postgres/catalog/sql/restorations.sql.inc"
    ;

constexpr const char* kOneInstaller = "select pg_advisory_xact_lock(hashtext('fanlog.scheme_event'))";

// Whoever owns the schema or the tables could write events, and the functions that this role calls. A role that is no
// superuser trusts the administrator of a managed service, who could make itself a member of it anyway.
constexpr const char* kRefuseForeignSchema = R"(
do $$
declare
  owner text := (select min(quote_ident(rolname)) from pg_roles
    where not rolsuper and rolname <> current_user and not (rolcreaterole and current_setting('is_superuser') = 'off')
      and oid in (select nspowner from pg_namespace where nspname = 'fanlog'
                  union select relowner from pg_class where relnamespace = to_regnamespace('fanlog')
                    and relname in ('scheme_event', 'scheme_event_count', 'replica_identity')));
begin
  if owner is null then return; end if;
  raise 'the source''s schema fanlog, or a table in it, belongs to the role %, which could forge scheme changes. '
        'Connect as that role, or drop or rename that schema', owner;
end $$;
)";

constexpr const char* kDropTriggers = R"(
drop event trigger if exists _fanlog_command;
drop event trigger if exists _fanlog_drop;
drop event trigger if exists _fanlog_rewrite;
)";

constexpr const char* kDropTables =
#include "origin/postgres/catalog/sql/drop_write_objects.sql.inc"
    R"(
drop table if exists fanlog.scheme_event, fanlog.replica_identity;
drop sequence if exists fanlog.scheme_event_count;
do $$ begin drop schema if exists fanlog; exception when dependent_objects_still_exist then null; end $$;
)";

bool has_identity_notes(pg::Connection& source) {
  return source
             .execute(
                 "select from pg_class where relnamespace = to_regnamespace('fanlog') and relname = 'replica_identity'")
             .rows() > 0;
}

void restore_identities(pg::Connection& source) {
  const pg::Result statements = source.execute(fmt::format("select * from ({}) restorations", kListRestorations));
  PoliteLocks locks;
  for (int row = 0; row < statements.rows(); ++row) {
    const std::string statement = statements.string(row, 0);
    const auto table = static_cast<uint64_t>(statements.integer(row, 1));
    const auto work = [&] { source.execute(kQuiet + statement); };
    constexpr int kTries = 50;
    for (int tries = 1; !locks.attempt(source, table, PoliteLocks::Mode::Exclusive, work); ++tries) {
      if (tries == kTries) throw Unavailable("a table on the source stays locked; try again. It needs: {}", statement);
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
}

CatalogChange describe_with(pg::Connection& source, std::string_view call) {
  try {
    return parse_event(source.execute(fmt::format("select jsonb_build_object('v', 1, 'whole', {})", call)).text())
        .change;
  } catch (const pg::SqlError& error) {
    if (error.sqlstate() == "55P03") throw Unavailable("DDL on the source holds a table's lock");
    throw;
  }
}

}  // namespace

// It names no table, as the role may have no right to the schema.
Installation find_installation(pg::Connection& source) {
  const pg::Result found = source.execute(
      R"(select case when count(*) = 2 then max(substring(obj_description(oid, 'pg_class') from 'version (\d+)')::int) end,
                (select count(*) from pg_event_trigger
                 where evtname in ('_fanlog_command', '_fanlog_drop', '_fanlog_rewrite') and evtenabled = 'A') = 3,
                coalesce(bool_and(pg_has_role(relowner, 'usage')), has_database_privilege(current_database(), 'create')
                  and coalesce((select pg_has_role(nspowner, 'usage') from pg_namespace where nspname = 'fanlog'), true))
         from pg_class where relnamespace = to_regnamespace('fanlog') and relname in ('scheme_event', 'replica_identity'))");
  const int64_t version = found.is_null(0, 0) ? 0 : found.integer(0, 0);
  const bool may_install = found.boolean(0, 2);
  return {.has_functions = version >= (may_install ? kScriptsVersion : kOldestUsableScripts),
          .has_newest_functions = version >= kScriptsVersion,
          .has_triggers = found.boolean(0, 1),
          .may_install = may_install};
}

std::string quiet_script() { return kQuiet; }

std::string functions_script() {
  return fmt::format(
      "create schema if not exists fanlog;{}{}{}{}{}comment on table fanlog.scheme_event is 'Fanlog capture, version "
      "{}';\n",
      kRefuseForeignSchema, kDropFunctions, kCreateTables, kCreateDescribers, kCreateOtherFunctions, kScriptsVersion);
}

std::string triggers_script() { return kCreateTriggers; }

bool install(pg::Connection& source, Triggers triggers) {
  const Installation found = find_installation(source);
  if (found.has_functions && found.has_triggers) return true;
  if (!found.has_functions && !found.may_install) {
    throw Error(Remedy("`fanlog check` says how"), "this role may not install Fanlog's functions");
  }
  atomically(source, [&] {
    source.execute(kOneInstaller);
    const Installation now = find_installation(source);
    source.execute(kQuiet + (now.has_functions ? kRefuseForeignSchema : functions_script()));
    // Replacing the functions drops the event triggers. If there were any, they are made again whatever this origin
    // wants, since another origin may rely on them.
    if (now.has_triggers ? !now.has_functions : triggers == Triggers::IfAllowed) source.execute(kCreateTriggers);
  });
  return find_installation(source).has_triggers;
}

void drop_unused_triggers(pg::Connection& source) {
  const pg::Result unused = source.execute(R"(
    select from pg_event_trigger where starts_with(evtname, '_fanlog_') and pg_has_role(evtowner, 'usage') and not exists (
      select from pg_publication p where starts_with(pubname, 'fanlog_')
        and strpos(coalesce(obj_description(p.oid, 'pg_publication'), ''), '"events": false') = 0))");
  if (unused.rows() > 0) source.execute(kDropTriggers);
}

CatalogChange describe(pg::Connection& source) { return describe_with(source, "fanlog.ddl_origin_catalog()"); }

CatalogChange describe_without_installing(pg::Connection& source) {
  constexpr std::string_view kInstalled = "fanlog.ddl_";
  std::string script = kCreateDescribers;
  for (size_t at = script.find(kInstalled); at != std::string::npos; at = script.find(kInstalled, at)) {
    script.replace(at, kInstalled.size(), "pg_temp.ddl_");
  }
  source.execute(fmt::format("begin; {}{}set local search_path = pg_catalog", kQuiet, script));
  CatalogChange described = describe_with(source, "pg_temp.ddl_describe_all()");
  source.execute("rollback");
  return described;
}

std::vector<SequenceValue> read_sequences(pg::Connection& source) {
  const pg::Result sequences =
      source.execute("select 'pg_class:' || id::text, id::regclass from fanlog.ddl_origin_sequences() id order by id");
  std::vector<SequenceValue> values;
  // Sequences are read in batches, because the time to plan a UNION grows faster than its length.
  constexpr int kAtOnce = 50;
  for (int first = 0; first < sequences.rows(); first += kAtOnce) {
    std::vector<std::string> reads;
    for (int row = first; row < std::min(first + kAtOnce, sequences.rows()); ++row) {
      reads.push_back(fmt::format("select {}, last_value, is_called from {}", quote_text(sequences.text(row, 0)),
                                  sequences.text(row, 1)));
    }
    try {
      unless_busy(source, [&] {
        const pg::Result read = source.execute(join(reads, " union all "));
        for (int row = 0; row < read.rows(); ++row) {
          values.push_back({read.string(row, 0), read.integer(row, 1), read.boolean(row, 2)});
        }
      });
    } catch (const pg::SqlError& error) {
      const bool just_gone = error.sqlstate() == "42P01" || error.sqlstate() == "42703";
      if (!just_gone) throw;
    }
  }
  return values;
}

void uninstall(pg::Connection& source) {
  source.execute(kDropTriggers);
  if (has_identity_notes(source)) restore_identities(source);
  atomically(source, [&] { source.execute(std::string(kQuiet) + kDropFunctions + kDropTables); });
}

std::string uninstall_script(pg::Connection& source) {
  const std::string restore =
      fmt::format("select 'begin', {}, statement, 'commit' from ({}) restorations(statement) \\gexec\n",
                  quote_text(kQuiet), kListRestorations);
  return fmt::format("{}{}begin;\n{}{}{}commit;\n", kDropTriggers, has_identity_notes(source) ? restore : "", kQuiet,
                     kDropFunctions, kDropTables);
}

}  // namespace fanlog::pg_source::catalog
