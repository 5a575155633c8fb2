#include "sink/postgres/preflight.h"

#include "sink/postgres/session.h"
#include "support/bytes.h"
#include "support/crypto.h"
#include "support/postgres/psql_script.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr int kOldestVersion = 140000;
constexpr int kFirstVersionWithGrantSet = 150000;

// Every release must work out the same number, or two of them could run one sink at once.
int64_t lock_number(std::string_view name) {
  const Hash hash = hash_of(name);
  return static_cast<int64_t>(ByteReader(view(hash)).big_endian<uint64_t>() >> 1U);
}

int64_t shared_objects_lock() { return lock_number("fanlog sinks"); }

int64_t side_transactions_lock(const std::string& sink) { return lock_number("fanlog side of sink " + sink); }

// Returns false if the server refused `sql` with one of `sqlstates`.
bool attempt(Connection& connection, const std::string& sql, std::initializer_list<std::string_view> sqlstates) {
  try {
    connection.execute(sql);
    return true;
  } catch (const SqlError& error) {
    for (const std::string_view sqlstate : sqlstates) {
      if (error.sqlstate() == sqlstate) return false;
    }
    throw;
  }
}

std::string database_of(Connection& connection) {
  return quote_name(connection.execute("select current_database()").text());
}

// Where no role can be allowed to set it, a superuser can make it the default of the role's sessions.
std::string replica_role_grant(Connection& connection) {
  const std::string role = role_of(connection);
  if (connection.server_version() >= kFirstVersionWithGrantSet) {
    return "GRANT SET ON PARAMETER session_replication_role TO " + role;
  }
  return fmt::format("ALTER ROLE {} IN DATABASE {} SET session_replication_role = replica", role,
                     database_of(connection));
}

}  // namespace

Connection connect_sink(const TargetOptions& options) {
  return Connection(options.url, {.application_name = "fanlog_" + options.sink, .interrupted = options.interrupted});
}

std::vector<Obstacle> find_obstacles(Connection& connection, const std::string& sink) {
  enum { kVersion, kUser, kDatabase, kStandby, kReadOnly, kHasSchema, kMayCreate };
  const Result facts = connection.execute(R"(
    select current_setting('server_version'), current_user, current_database(), pg_is_in_recovery(),
           current_setting('transaction_read_only')::bool, schema is not null,
           coalesce(has_schema_privilege(schema, 'create') and has_schema_privilege(schema, 'usage'),
                    has_database_privilege(current_database(), 'create'))
    from (select to_regnamespace('fanlog')::oid) as own (schema))");
  const std::string user = quote_name(facts.text(0, kUser));
  const std::string database = quote_name(facts.text(0, kDatabase));

  std::vector<Obstacle> obstacles;
  if (connection.server_version() < kOldestVersion) {
    obstacles.push_back(
        {Error(Remedy("Upgrade it to 14 or later"), "the target runs PostgreSQL {}", facts.text(0, kVersion))});
  }
  if (facts.boolean(0, kStandby)) {
    obstacles.push_back({Error("the target is a standby; point `target` at its primary, or promote it"), true});
  } else if (facts.boolean(0, kReadOnly)) {
    obstacles.push_back(
        {Error(Remedy("{}", remedy_for_read_only(connection)), "the target is read-only for role {}", user), true});
  }
  if (!facts.boolean(0, kMayCreate)) {
    const Remedy grant(
        "Pipe `fanlog check --sql {}` to psql as a superuser, or run there: GRANT {} TO {}", sink,
        facts.boolean(0, kHasSchema) ? "USAGE, CREATE ON SCHEMA fanlog" : "CREATE ON DATABASE " + database, user);
    obstacles.push_back({Error(grant, "role {} may not create the sink's tables in the target's schema fanlog", user)});
  }
  return obstacles;
}

std::vector<std::string> find_advice(Connection& connection) {
  if (quiet_triggers(connection)) return {};
  return {fmt::format(
      "role {} may not set session_replication_role, so the target gets the source's foreign keys, triggers and rules "
      "only at `fanlog teardown` or `fanlog promote`. To have them at once, run there if you can: {}",
      role_of(connection), replica_role_grant(connection))};
}

std::optional<std::string> advise_on_connections(Connection& connection, uint32_t apply_connections) {
  const Result tightest = connection.execute(R"(
    select most, name from pg_roles r, pg_database d, lateral (values
      (current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int,
       'max_connections'),
      (case when not rolsuper then rolconnlimit end, 'the CONNECTION LIMIT of its role'),
      (case when not rolsuper then datconnlimit end, 'the CONNECTION LIMIT of its database')) limits (most, name)
    where rolname = session_user and datname = current_database() and most >= 0 order by most limit 1)");
  if (apply_connections < 2 || tightest.integer() > int64_t{apply_connections}) return std::nullopt;
  return fmt::format(
      "with apply_connections = {} the sink needs {} connections, and the target allows it {}. It will apply backlogs "
      "over fewer. Raise {}, or lower apply_connections",
      apply_connections, apply_connections + 1, tightest.integer(), tightest.text(0, 1));
}

std::string setup_script(Connection& connection, const std::string& sink) {
  const std::string role = role_of(connection);
  std::string script = script_opening(connection, fmt::format("Prepares the target of the Fanlog sink {}.", sink));
  if (is_superuser(connection)) return script;
  script +=
      fmt::format(R"(
-- The target's triggers and foreign keys stay quiet for the sink's writes. Without this, the sink withholds them.
DO {0};

-- The sink creates the source's schemas, and its own.
GRANT CREATE ON DATABASE {1} TO {2};

-- Any other schema that exists, and that the source has too, needs the same grant. The role must own the replicated
-- tables that exist.
)",
                  quote_text(fmt::format(
                      "BEGIN {}; EXCEPTION WHEN insufficient_privilege THEN RAISE NOTICE USING MESSAGE = SQLERRM; END",
                      replica_role_grant(connection))),
                  database_of(connection), role);
  const Result schemas = connection.execute("select nspname from pg_namespace where nspname in ('public', 'fanlog')");
  for (int row = 0; row < schemas.rows(); ++row) {
    script += fmt::format("GRANT USAGE, CREATE ON SCHEMA {} TO {};\n", schemas.text(row), role);
  }
  return script;
}

void lock_sink(Connection& connection, const std::string& sink) {
  // These settings make the server release the lock soon after the sink or its host dies. Some platforms do not support
  // the connection check, so its refusal is ignored.
  connection.execute("set tcp_keepalives_idle = 15; set tcp_keepalives_interval = 5; set tcp_keepalives_count = 3");
  attempt(connection, "set client_connection_check_interval = '500ms'", {"22023"});
  // An earlier instance's side transaction may still be committing.
  const std::string lock =
      fmt::format("set local lock_timeout = '2s'; select pg_advisory_lock({}); select pg_advisory_xact_lock({})",
                  lock_number("fanlog sink " + sink), side_transactions_lock(sink));
  if (!attempt(connection, lock, {"55P03"})) {
    throw Unavailable(Remedy("Stop that instance first"), "sink {} is already running against this target", sink);
  }
}

void lock_side_transaction(Connection& connection, const std::string& sink) {
  connection.execute(fmt::format("select pg_advisory_xact_lock_shared({})", side_transactions_lock(sink)));
}

void lock_shared_objects(Connection& connection) {
  connection.execute(fmt::format("select pg_advisory_lock({})", shared_objects_lock()));
}

void unlock_shared_objects(Connection& connection) {
  connection.execute(fmt::format("select pg_advisory_unlock({})", shared_objects_lock()));
}

bool has_own_schema(Connection& connection) {
  return connection.execute("select from pg_namespace where nspname = 'fanlog'").rows() > 0;
}

// An origin on the same database may be creating it too.
void create_own_schema(Connection& connection) {
  if (!has_own_schema(connection)) attempt(connection, "create schema fanlog", {"42P06", "23505"});
}

// The schema stays if another role owns it.
void drop_own_schema_if_empty(Connection& connection) {
  attempt(connection, "drop schema if exists fanlog restrict", {"2BP01", "42501"});
}

}  // namespace fanlog::pg
