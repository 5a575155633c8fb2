#include "tests/harness/postgres_server.h"

#include <libpq-fe.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "support/error.h"
#include "tests/harness/poll.h"
#include "tests/harness/process.h"

namespace fanlog::test {
namespace {

// A small logical_decoding_work_mem makes modest transactions take the path of large ones.
constexpr std::string_view kSettings = R"(
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
wal_level = logical
max_connections = 200
max_replication_slots = 40
max_wal_senders = 40
max_prepared_transactions = 10
max_locks_per_transaction = 256
logical_decoding_work_mem = 64kB
wal_writer_delay = 10ms
fsync = off
)";

std::atomic<PostgresServer*> shared_server = nullptr;

std::filesystem::path find_programs() {
  if (const char* chosen = std::getenv("PG_BIN"); chosen != nullptr && *chosen != '\0') return chosen;
  return installed_postgres();
}

// PostgreSQL refuses to run as root.
std::optional<Account> server_account() {
  if (geteuid() != 0) return std::nullopt;
  const passwd* entry = getpwnam("postgres");
  if (entry == nullptr) throw Error("there is no user postgres to run the server: run the tests as another user");
  return Account{entry->pw_uid, entry->pw_gid};
}

void drop_slots_where(const Database& database, std::string_view condition) {
  const std::string script = fmt::format(R"(
    DO $$ DECLARE slot record; BEGIN
      FOR slot IN SELECT * FROM pg_replication_slots WHERE {0} LOOP
        PERFORM pg_terminate_backend(slot.active_pid);
        BEGIN
          PERFORM pg_drop_replication_slot(slot.slot_name);
        EXCEPTION WHEN object_in_use OR undefined_object THEN NULL;
        END;
      END LOOP;
    END $$;
    SELECT count(*) FROM pg_replication_slots WHERE {0})",
                                         condition);
  eventually([&] { return database.sql(script) == "0"; }, "the replication slots to be dropped");
}

}  // namespace

std::filesystem::path installed_postgres() {
  for (int version = 30; version >= 14; --version) {
    std::filesystem::path folder = fmt::format("/usr/lib/postgresql/{}/bin", version);
    if (std::filesystem::exists(folder / "initdb")) return folder;
  }
  throw Error("no PostgreSQL server is installed: run tools/dev test, or set PG_BIN to the folder of initdb");
}

std::string postgres_program(const std::string& name) {
  static const std::filesystem::path folder = find_programs();
  return folder / name;
}

std::string Database::url(const std::string& role) const {
  return fmt::format("postgresql://{}@127.0.0.1:{}/{}", role, port_, name_);
}

std::string Database::sql(const std::string& script) const {
  return output_of({.words = {postgres_program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", "-f", "-", url()},
                    .input = script,
                    .environment = {"PGCLIENTENCODING=UTF8", "PGOPTIONS=-c client_min_messages=warning"}});
}

void Database::drop_slots() const { drop_slots_where(*this, "database = current_database()"); }

PostgresServer& PostgresServer::shared() {
  static PostgresServer server;
  shared_server = &server;
  return server;
}

void PostgresServer::tidy_shared() {
  const PostgresServer* server = shared_server;
  if (server != nullptr && server->process_) drop_slots_where(server->admin(), "true");
}

PostgresServer::PostgresServer(const std::string& settings, std::vector<std::string> environment,
                               std::filesystem::path programs)
    : programs_(std::move(programs)), port_(free_port()), environment_(std::move(environment)) {
  const std::optional<Account> account = server_account();
  if (account && chown(home_.path().c_str(), account->user, account->group) != 0) {
    throw_errno("cannot hand " + home_.path().string() + " to the user postgres");
  }
  const std::filesystem::path data = home_.path() / "data";
  output_of({.words = {programs_ / "initdb", "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale",
                       "--no-sync"},
             .account = account});
  const std::filesystem::path file = data / "postgresql.conf";
  put_contents(file, fmt::format("{}{}port = {}\n{}\n", contents_of(file), kSettings, port_, settings));
  start();
}

PostgresServer::~PostgresServer() = default;

Database PostgresServer::create_database(const std::string& encoding) {
  Database database(port_, fmt::format("test{}", ++databases_));
  admin().sql(fmt::format("CREATE DATABASE {} TEMPLATE template0 ENCODING '{}'", database.name(), encoding));
  return database;
}

void PostgresServer::drop_database(const Database& database) const {
  database.drop_slots();
  admin().sql(fmt::format("DROP DATABASE {} WITH (FORCE)", database.name()));
}

void PostgresServer::start() {
  FANLOG_ASSERT(!process_);
  const std::filesystem::path log = home_.path() / "log";
  process_ = std::make_unique<Process>(Command{.words = {programs_ / "postgres", "-D", home_.path() / "data"},
                                               .environment = environment_,
                                               .log = log,
                                               .account = server_account(),
                                               .last_signal = SIGQUIT});
  const auto ready = [&] {
    if (!process_->running()) throw Error("PostgreSQL did not start:\n{}", tail_of(log, 10));
    return PQping(admin().url().c_str()) == PQPING_OK;
  };
  eventually(ready, "PostgreSQL to start", std::chrono::minutes(2));
}

void PostgresServer::stop() { end_with(SIGINT); }

void PostgresServer::crash() { end_with(SIGQUIT); }

void PostgresServer::restart() {
  stop();
  start();
}

void PostgresServer::back_up() const {
  FANLOG_ASSERT(!process_);
  output_of({.words = {"cp", "-a", home_.path() / "data", home_.path() / "backup"}});
}

void PostgresServer::restore() const {
  FANLOG_ASSERT(!process_);
  std::filesystem::remove_all(home_.path() / "data");
  std::filesystem::rename(home_.path() / "backup", home_.path() / "data");
}

void PostgresServer::end_with(int signal) {
  FANLOG_ASSERT(process_);
  process_->send(signal);
  process_->wait(std::chrono::minutes(1));
  process_.reset();
}

}  // namespace fanlog::test
