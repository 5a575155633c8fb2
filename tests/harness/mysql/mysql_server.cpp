#include "tests/harness/mysql/mysql_server.h"

#include <unistd.h>

#include <cstdlib>

#include "support/error.h"
#include "tests/harness/mysql/mysql_session.h"
#include "tests/harness/poll.h"
#include "tests/harness/process.h"

namespace fanlog::test {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

fs::path mysql_programs() {
  const char* chosen = std::getenv("MYSQL_BIN");
  return chosen == nullptr ? "" : chosen;
}

fs::path server_program() {
  fs::path program = is_mariadb() ? "/usr/sbin/mariadbd" : mysql_programs() / "mysqld";
  if (!fs::exists(program)) throw Error("there is no {}: run tools/dev test, or correct MYSQL_BIN", program.string());
  return program;
}

// The options that a data folder is both made and run with. Small files are quick to make and to copy.
Words base_command(const fs::path& program, const fs::path& data) {
  Words words{program, "--no-defaults", "--datadir=" + data.string(), "--innodb-use-native-aio=0"};
  if (geteuid() == 0) words.emplace_back("--user=root");
  words.emplace_back(is_mariadb() ? "--innodb-log-file-size=16M" : "--innodb-redo-log-capacity=16M");
  return words;
}

// Making a data folder takes seconds, so one is made for each build of the server, and kept beside the test programs.
fs::path empty_data_folder() {
  const fs::path program = server_program();
  const std::string build =
      fmt::format("{} {}", program.string(), fs::last_write_time(program).time_since_epoch().count());
  fs::path folder = fs::read_symlink("/proc/self/exe").parent_path() /
                    fmt::format("mysql-data-{:x}", std::hash<std::string>()(build));
  if (fs::exists(folder)) return folder;
  const fs::path draft = fmt::format("{}.{}", folder.string(), getpid());
  Words words = base_command(is_mariadb() ? "/usr/bin/mariadb-install-db" : program, draft);
  if (is_mariadb()) {
    words.insert(words.end(), {"--auth-root-authentication-method=normal", "--skip-test-db"});
  } else {
    words.emplace_back("--initialize-insecure");
  }
  output_of({.words = words});
  // It holds MySQL's server_uuid, which each server must choose for itself.
  fs::remove(draft / "auto.cnf");
  // Another test program may have been quicker.
  std::error_code lost_race;
  fs::rename(draft, folder, lost_race);
  fs::remove_all(draft);
  return folder;
}

}  // namespace

bool is_mariadb() { return mysql_programs().empty(); }

std::string MysqlDatabase::url(const std::string& login) const {
  return fmt::format("mysql://{}@127.0.0.1:{}/{}", login, port_, name_);
}

std::string MysqlDatabase::sql(const std::string& statements) const { return MysqlSession(*this).sql(statements); }

std::string MysqlDatabase::run_script(const std::string& script) const {
  const fs::path client = is_mariadb() ? "/usr/bin/mariadb" : mysql_programs() / "mysql";
  return output_of({.words = {client, "--no-defaults", "-h127.0.0.1", fmt::format("-P{}", port_), "-uroot", "-NB",
                              "--default-character-set=utf8mb4", "--max-allowed-packet=1G", name_},
                    .input = script});
}

MysqlServer& MysqlServer::shared() {
  static MysqlServer server;
  return server;
}

MysqlServer& MysqlServer::second() {
  static MysqlServer server;
  return server;
}

MysqlServer::MysqlServer(std::vector<std::string> options) : port_(free_port()), options_(std::move(options)) {
  output_of({.words = {"cp", "-a", "--sparse=always", empty_data_folder(), data()}});
  start();
}

MysqlServer::~MysqlServer() = default;

MysqlDatabase MysqlServer::create_database(std::string name) {
  MysqlDatabase database(port_, name.empty() ? fmt::format("test{}", ++databases_) : std::move(name));
  admin().sql("CREATE DATABASE " + backquoted(database.name()));
  return database;
}

void MysqlServer::drop_database(const MysqlDatabase& database) const {
  admin().sql("DROP DATABASE " + backquoted(database.name()));
}

void MysqlServer::replicate_from(const MysqlServer& primary) const {
  admin().sql(is_mariadb() ? fmt::format("CHANGE MASTER TO master_host = '127.0.0.1', master_port = {}, "
                                         "master_user = 'root', master_use_gtid = slave_pos; START REPLICA",
                                         primary.port())
                           : fmt::format("CHANGE REPLICATION SOURCE TO source_host = '127.0.0.1', source_port = {}, "
                                         "source_user = 'root', source_auto_position = 1, get_source_public_key = 1; "
                                         "START REPLICA",
                                         primary.port()));
}

void MysqlServer::catch_up_with(const MysqlServer& primary) const {
  const std::string end = primary.admin().sql(is_mariadb() ? "SELECT @@gtid_binlog_pos" : "SELECT @@gtid_executed");
  const char* wait = is_mariadb() ? "master_gtid_wait" : "wait_for_executed_gtid_set";
  if (admin().sql(fmt::format("SELECT {}('{}', 60)", wait, end)) != "0") throw Error("the replica did not catch up");
}

void MysqlServer::start() {
  FANLOG_ASSERT(!process_);
  const std::string home = home_.path();
  Words words = base_command(server_program(), data());
  words.insert(words.end(),
               {"--bind-address=127.0.0.1", fmt::format("--port={}", port_), fmt::format("--server-id={}", port_),
                "--socket=" + home + "/socket", "--pid-file=" + home + "/pid", "--tmpdir=" + home, "--log-bin=binlog",
                "--relay-log=relay", "--binlog-format=ROW", "--binlog-row-image=FULL", "--binlog-row-metadata=FULL",
                "--character-set-server=utf8mb4", "--performance-schema=OFF", "--innodb-buffer-pool-size=64M",
                "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=2"});
  if (is_mariadb()) {
    words.insert(words.end(), {"--log-slave-updates", "--key-buffer-size=4M", "--aria-pagecache-buffer-size=8M"});
  } else {
    words.insert(words.end(), {"--mysqlx=OFF", "--gtid-mode=ON", "--enforce-gtid-consistency=ON"});
  }
  words.insert(words.end(), options_.begin(), options_.end());
  const fs::path log = home_.path() / "log";
  process_ = std::make_unique<Process>(Command{.words = words, .log = log});
  const auto ready = [&] {
    if (!process_->running()) throw Error("the MySQL or MariaDB server did not start:\n{}", tail_of(log, 10));
    try {
      return admin().sql("SELECT 1") == "1";
    } catch (const Error&) {
      return false;
    }
  };
  eventually(ready, "the MySQL or MariaDB server to start", std::chrono::minutes(2));
}

void MysqlServer::stop() { end_with(SIGTERM); }

void MysqlServer::crash() { end_with(SIGKILL); }

void MysqlServer::restart() {
  stop();
  start();
}

void MysqlServer::send(int signal) const {
  if (process_) process_->send(signal);
}

void MysqlServer::back_up() const {
  FANLOG_ASSERT(!process_);
  output_of({.words = {"cp", "-a", data(), home_.path() / "backup"}});
}

void MysqlServer::restore() const {
  FANLOG_ASSERT(!process_);
  fs::remove_all(data());
  fs::rename(home_.path() / "backup", data());
}

void MysqlServer::end_with(int signal) {
  FANLOG_ASSERT(process_);
  process_->send(signal);
  process_->wait(std::chrono::minutes(1));
  process_.reset();
}

}  // namespace fanlog::test
