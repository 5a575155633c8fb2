#include "origin/postgres/catalog/capture.h"

#include <functional>

#include "support/text.h"

namespace fanlog::catalog {
namespace {

// Raise it with any change of the scripts.
constexpr int kScriptsVersion = 1;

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
void refuse_foreign_schema(pg::Connection& source) {
  const pg::Result owners = source.execute(R"(
      select rolname from pg_roles where not rolsuper and rolname <> current_user and oid in (
        select nspowner from pg_namespace where nspname = 'fanlog'
        union select relowner from pg_class where relnamespace = to_regnamespace('fanlog')
          and relname in ('scheme_event', 'scheme_event_count', 'replica_identity')))");
  if (owners.rows() == 0) return;
  throw Error(
      "the source's schema fanlog, or a table in it, belongs to the role {}, which could forge scheme changes. "
      "Drop or rename that schema, then start the origin again",
      quote_name(owners.text()));
}

// Nothing while a transaction that has written an event is open. Else none can until this transaction ends.
int64_t count_events(pg::Connection& source) {
  return source
      .execute(
          "lock table fanlog.scheme_event in share row exclusive mode nowait;"
          "select last_value + is_called::int from fanlog.scheme_event_count")
      .integer();
}

void restore_identities(pg::Connection& source) {
  const pg::Result statements = source.execute(R"(
      select format('alter table only %s replica identity %s', c.oid::regclass, coalesce(
        (select format('using index %I', i.relname) from pg_class i, fanlog.ddl_keys(c.oid) k
         where n.original = 'i' and i.oid = n.original_index and k.indexrelid = i.oid),
        case n.original when 'n' then 'nothing' when 'f' then 'full' else 'default' end))
      from fanlog.replica_identity n join pg_class c on c.oid = n.relation where c.relreplident <> n.original)");
  for (int row = 0; row < statements.rows(); ++row) {
    const std::string statement = statements.string(row);
    constexpr int kTries = 50;
    for (int tries = 1; !unless_busy(source, [&] { source.execute(statement); }); ++tries) {
      if (tries == kTries) throw Unavailable("a table on the source stays locked; try again. It needs: {}", statement);
    }
  }
}

}  // namespace

bool is_installed(pg::Connection& source) {
  return source
      .execute(R"(
          select (select count(*) from pg_event_trigger
                  where evtname in ('_fanlog_command', '_fanlog_drop', '_fanlog_rewrite') and evtenabled = 'A') = 3
             and to_regclass('fanlog.scheme_event_count') is not null
             and to_regclass('fanlog.replica_identity') is not null
             and coalesce(substring(obj_description(to_regclass('fanlog.scheme_event'), 'pg_class')
                                    from 'version (\d+)')::int >= $1::int, false))",
               {std::to_string(kScriptsVersion)})
      .boolean();
}

void install(pg::Connection& source) {
  if (is_installed(source)) return;
  atomically(source, [&] {
    source.execute(kOneInstaller);
    if (is_installed(source)) return;
    refuse_foreign_schema(source);
    source.execute("set local client_min_messages = warning");
    source.execute(kDropFunctions);
    source.execute("create schema if not exists fanlog");
    source.execute(kCreateAll);
    source.execute(kCreateTriggers);
    source.execute(kLockDown);
    source.execute(
        fmt::format("comment on table fanlog.scheme_event is 'Fanlog capture, version {}'", kScriptsVersion));
  });
}

std::vector<std::string> give_identities(pg::Connection& source) {
  source.execute("delete from fanlog.replica_identity where not exists (select from pg_class where oid = relation)");
  const pg::Result tables = source.execute(R"(
      select oid, oid::regclass from pg_class
      where relkind = 'r' and oid >= 16384 and fanlog.ddl_identity_needed(oid) is not null)");
  std::vector<std::string> busy;
  for (int row = 0; row < tables.rows(); ++row) {
    const bool given = unless_busy(source, [&] {
      source.execute(
          "select fanlog.ddl_set_identity($1, needed) from fanlog.ddl_identity_needed($1) needed "
          "where needed is not null",
          {tables.string(row, 0)});
    });
    if (!given) busy.push_back(tables.string(row, 1));
  }
  return busy;
}

bool log_old_rows(pg::Connection& source, const Table& table) {
  const std::string id = std::to_string(table.source_id);
  if (source.execute("select fanlog.ddl_has_virtual_column($1)", {id}).boolean()) {
    throw Error(
        "a rule needs the old rows of {}, but PostgreSQL would refuse its updates then, as it has a virtual generated "
        "column. Use only key columns in its `where`, or make that column STORED",
        table.name.text());
  }
  return unless_busy(source, [&] { source.execute("select fanlog.ddl_log_old_rows($1)", {id}); });
}

// Describing takes seconds in a large database, and DDL must not wait that long. So no lock is held meanwhile, and the
// result only counts if no event came in between.
bool record_whole_catalog(pg::Connection& source) {
  int64_t events = 0;
  if (!unless_busy(source, [&] { events = count_events(source); })) return false;
  bool undisturbed = false;
  const bool done = unless_busy(source, [&] {
    const std::string definitions = source.execute("select fanlog.ddl_describe_all()").string();
    undisturbed = count_events(source) == events;
    if (!undisturbed) return;
    source.execute(
        "select fanlog.ddl_emit(jsonb_build_object('whole', $1::jsonb, 'snapshot', pg_current_snapshot()::text, "
        "'transaction', pg_current_xact_id()::text::int8))",
        {definitions});
  });
  return done && undisturbed;
}

CatalogChange describe(pg::Connection& source) {
  try {
    return parse_event(source.execute("select jsonb_build_object('v', 1, 'whole', fanlog.ddl_describe_all())").text())
        .change;
  } catch (const pg::SqlError& error) {
    if (error.sqlstate() == "55P03") throw Unavailable("DDL on the source holds a table's lock");
    throw;
  }
}

std::vector<SequenceValue> read_sequences(pg::Connection& source) {
  // Reading a sequence waits for whoever alters or drops it, so those are left for the next time.
  const pg::Result sequences = source.execute(R"(
      select 'pg_class:' || c.oid::text, c.oid::regclass from pg_sequence s join pg_class c on c.oid = s.seqrelid
      where c.relpersistence = 'p' and fanlog.ddl_head(c.relnamespace, c.relname, c.relowner, null) is not null
        and fanlog.ddl_extension_of(c.tableoid, c.oid) is null
        and c.oid not in (select relation from pg_locks where mode = 'AccessExclusiveLock' and relation is not null)
      order by c.oid)");
  std::vector<SequenceValue> values;
  constexpr int kAtOnce = 200;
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
  source.execute(
      "drop event trigger if exists _fanlog_command; drop event trigger if exists _fanlog_drop;"
      "drop event trigger if exists _fanlog_rewrite");
  const bool has_notes = source
                             .execute(
                                 "select to_regclass('fanlog.replica_identity') is not null "
                                 "and to_regproc('fanlog.ddl_keys') is not null")
                             .boolean();
  if (has_notes) restore_identities(source);
  atomically(source, [&] {
    source.execute(kDropFunctions);
    source.execute(R"(
        drop table if exists fanlog.scheme_event, fanlog.replica_identity;
        drop sequence if exists fanlog.scheme_event_count;
        do $$ begin drop schema if exists fanlog; exception when dependent_objects_still_exist then null; end $$)");
  });
}

}  // namespace fanlog::catalog
