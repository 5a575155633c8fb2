#include "origin/postgres/catalog/capture.h"

#include <functional>

#include "support/psql_script.h"
#include "support/text.h"

namespace fanlog::catalog {
namespace {

// Raise it with any change of the scripts.
constexpr int kScriptsVersion = 2;

constexpr const char* kDropFunctions =
#include "origin/postgres/catalog/drop_functions.sql.inc"
    ;

constexpr const char* kCreateAll =
#include "origin/postgres/catalog/tables.sql.inc"
//
#include "origin/postgres/catalog/dependencies.sql.inc"
#include "origin/postgres/catalog/describe.sql.inc"
#include "origin/postgres/catalog/describe_table.sql.inc"
#include "origin/postgres/catalog/identity.sql.inc"
#include "origin/postgres/catalog/origin_calls.sql.inc"
    ;

constexpr const char* kCreateTriggers =
#include "origin/postgres/catalog/triggers.sql.inc"
    ;

constexpr const char* kLockDown =
#include "origin/postgres/catalog/lock_down.sql.inc"
    ;

constexpr const char* kOneInstaller = "select pg_advisory_xact_lock(hashtext('fanlog.scheme_event'))";

// While Fanlog waits for a table's lock, the application's statements wait behind it.
constexpr const char* kBrieflyPatient = "set local lock_timeout = '100ms'";

// Runs `work` as a whole or not at all, inside the caller's transaction if there is one.
void atomically(pg::Connection& source, const std::function<void()>& work) {
  const bool nested = source.in_transaction();
  source.execute(nested ? "savepoint catalog" : "begin isolation level read committed");
  try {
    work();
  } catch (const Error&) {
    if (source.in_transaction()) source.execute(nested ? "rollback to catalog; release catalog" : "rollback");
    throw;
  }
  source.execute(nested ? "release catalog" : "commit");
}

// The same, but false if a lock was not to be had.
bool unless_busy(pg::Connection& source, const std::function<void()>& work) {
  try {
    atomically(source, [&] {
      source.execute(kBrieflyPatient);
      work();
    });
    return true;
  } catch (const pg::SqlError& error) {
    if (error.sqlstate() != "55P03" && error.sqlstate() != "40P01") throw;
  } catch (const Unavailable&) {
    source.execute("select");  // Throws again if it is the server that is gone.
  }
  return false;
}

// Whoever owns the schema or the tables could write events.
constexpr const char* kRefuseForeignSchema = R"(
do $$
declare
  owner text := (select min(quote_ident(rolname)) from pg_roles where not rolsuper and rolname <> current_user and oid in (
    select nspowner from pg_namespace where nspname = 'fanlog'
    union select relowner from pg_class where relnamespace = to_regnamespace('fanlog')
      and relname in ('scheme_event', 'scheme_event_count', 'replica_identity')));
begin
  if owner is null then return; end if;
  raise 'the source''s schema fanlog, or a table in it, belongs to the role %, which could forge scheme changes. '
        'Drop or rename that schema, then try again', owner;
end $$;
)";

constexpr const char* kDropTriggers = R"(
drop event trigger if exists _fanlog_command;
drop event trigger if exists _fanlog_drop;
drop event trigger if exists _fanlog_rewrite;
)";

constexpr const char* kDropTables = R"(
drop table if exists fanlog.scheme_event, fanlog.replica_identity;
drop sequence if exists fanlog.scheme_event_count;
do $$ begin drop schema if exists fanlog; exception when dependent_objects_still_exist then null; end $$;
)";

constexpr const char* kListRestorations = R"(
      select format('alter table only %s replica identity %s', c.oid::regclass, coalesce(
        (select format('using index %I', i.relname) from pg_class i, fanlog.ddl_keys(c.oid) k
         where n.original = 'i' and i.oid = n.original_index and k.indexrelid = i.oid),
        case n.original when 'n' then 'nothing' when 'f' then 'full' else 'default' end))
      from fanlog.replica_identity n join pg_class c on c.oid = n.relation where c.relreplident <> n.original)";

int64_t count_events(pg::Connection& source) {
  return source.execute("select fanlog.ddl_origin_count_events()").integer();
}

bool has_identity_notes(pg::Connection& source) {
  return source
      .execute(R"(
          select exists (select from pg_class where relnamespace = own and relname = 'replica_identity')
             and exists (select from pg_proc where pronamespace = own and proname = 'ddl_keys')
          from to_regnamespace('fanlog') own)")
      .boolean();
}

void restore_identities(pg::Connection& source) {
  const pg::Result statements = source.execute(kListRestorations);
  for (int row = 0; row < statements.rows(); ++row) {
    const std::string statement = statements.string(row);
    constexpr int kTries = 50;
    for (int tries = 1; !unless_busy(source, [&] { source.execute(statement); }); ++tries) {
      if (tries == kTries) throw Unavailable("a table on the source stays locked; try again. It needs: {}", statement);
    }
  }
}

}  // namespace

// It names no table, as the role may have no right to the schema.
bool is_installed(pg::Connection& source) {
  return source
      .execute(R"(
          select (select count(*) from pg_event_trigger
                  where evtname in ('_fanlog_command', '_fanlog_drop', '_fanlog_rewrite') and evtenabled = 'A') = 3
             and count(*) = 3
             and coalesce(max(substring(obj_description(oid, 'pg_class') from 'version (\d+)')::int) >= $1::int, false)
          from pg_class where relnamespace = to_regnamespace('fanlog')
            and relname in ('scheme_event', 'scheme_event_count', 'replica_identity'))",
               {std::to_string(kScriptsVersion)})
      .boolean();
}

std::string install_script() {
  return fmt::format(
      "set local client_min_messages = warning;\ncreate schema if not exists fanlog;{}{}{}{}{}"
      "comment on table fanlog.scheme_event is 'Fanlog capture, version {}';\n",
      kRefuseForeignSchema, kDropFunctions, kCreateAll, kCreateTriggers, kLockDown, kScriptsVersion);
}

void install(pg::Connection& source) {
  if (is_installed(source)) return;
  if (!pg::is_superuser(source)) {
    throw Error("only a superuser may install Fanlog's event triggers; `fanlog check` says how");
  }
  atomically(source, [&] {
    source.execute(kOneInstaller);
    if (!is_installed(source)) source.execute(install_script());
  });
}

std::vector<std::string> give_identities(pg::Connection& source) {
  const pg::Result tables = source.execute("select id, id::regclass from fanlog.ddl_origin_lacking_identity() id");
  std::vector<std::string> busy;
  for (int row = 0; row < tables.rows(); ++row) {
    const bool given = unless_busy(
        source, [&] { source.execute("select fanlog.ddl_origin_give_identity($1)", {tables.string(row, 0)}); });
    if (!given) busy.push_back(tables.string(row, 1));
  }
  return busy;
}

bool log_old_rows(pg::Connection& source, const Table& table) {
  const std::string id = std::to_string(table.source_id);
  if (source.execute("select fanlog.ddl_origin_has_virtual_column($1)", {id}).boolean()) {
    throw Error(
        "a rule needs the old rows of {}, but PostgreSQL would refuse its updates then, as it has a virtual generated "
        "column. Use only key columns in its `where`, or make that column STORED",
        table.name.text());
  }
  return unless_busy(source, [&] { source.execute("select fanlog.ddl_origin_log_old_rows($1)", {id}); });
}

// Describing takes seconds in a large database, and DDL must not wait that long. So no lock is held meanwhile, and the
// result only counts if no event came in between.
bool record_whole_catalog(pg::Connection& source) {
  int64_t events = 0;
  if (!unless_busy(source, [&] { events = count_events(source); })) return false;
  bool undisturbed = false;
  const bool done = unless_busy(source, [&] {
    const std::string definitions = source.execute("select fanlog.ddl_origin_catalog()").string();
    undisturbed = count_events(source) == events;
    if (!undisturbed) return;
    source.execute("select fanlog.ddl_origin_record_catalog($1)", {definitions});
  });
  return done && undisturbed;
}

CatalogChange describe(pg::Connection& source) {
  try {
    return parse_event(source.execute("select jsonb_build_object('v', 1, 'whole', fanlog.ddl_origin_catalog())").text())
        .change;
  } catch (const pg::SqlError& error) {
    if (error.sqlstate() == "55P03") throw Unavailable("DDL on the source holds a table's lock");
    throw;
  }
}

std::vector<SequenceValue> read_sequences(pg::Connection& source) {
  const pg::Result sequences =
      source.execute("select 'pg_class:' || id::text, id::regclass from fanlog.ddl_origin_sequences() id order by id");
  std::vector<SequenceValue> values;
  // The planner's time for a union grows faster than its length.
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
  atomically(source, [&] { source.execute(std::string(kDropFunctions) + kDropTables); });
}

std::string uninstall_script(pg::Connection& source) {
  const std::string restore = has_identity_notes(source) ? std::string(kListRestorations) + " \\gexec\n" : "";
  return kDropTriggers + restore + kDropFunctions + kDropTables;
}

}  // namespace fanlog::catalog
