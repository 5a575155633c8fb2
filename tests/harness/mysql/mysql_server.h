#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tests/harness/temp_dir.h"

namespace fanlog::test {

class Process;

// The servers are Debian's MariaDB, unless $MYSQL_BIN names the folder of MySQL's programs.
bool is_mariadb();

// The address of one database. It owns nothing and can be copied.
class MysqlDatabase {
 public:
  MysqlDatabase(uint16_t port, std::string name) : port_(port), name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  uint16_t port() const { return port_; }
  // `login` is USER or USER:PASSWORD. root has no password.
  std::string url(const std::string& login = "root") const;
  // Runs statements in a new session. Returns the rows of the last that has any, with `|` between values and NULL as
  // nothing. Throws at the first error.
  std::string sql(const std::string& statements) const;
  // Runs a script through the server's own client, which knows DELIMITER.
  std::string run_script(const std::string& script) const;

 private:
  uint16_t port_;
  std::string name_;
};

// A private server on loopback, with a row binlog and GTIDs, which is removed with this object.
class MysqlServer {
 public:
  // Started on first use and stopped at exit.
  static MysqlServer& shared();
  // Another one like it, for targets.
  static MysqlServer& second();

  // `options` follow the defaults on the server's command line, as in "--binlog-format=STATEMENT".
  explicit MysqlServer(std::vector<std::string> options = {});
  ~MysqlServer();
  MysqlServer(const MysqlServer&) = delete;
  MysqlServer& operator=(const MysqlServer&) = delete;

  // Without a name, it gets one that the server has not had yet.
  MysqlDatabase create_database(std::string name = "");
  void drop_database(const MysqlDatabase& database) const;
  // The database `mysql`.
  MysqlDatabase admin() const { return {port_, "mysql"}; }
  uint16_t port() const { return port_; }
  std::filesystem::path data() const { return home_.path() / "data"; }

  // Makes this server a replica of `primary`, by GTID, from the beginning of its log.
  void replicate_from(const MysqlServer& primary) const;
  // Returns once this replica has applied all that `primary` has committed.
  void catch_up_with(const MysqlServer& primary) const;

  // Returns once the server takes connections.
  void start();
  void stop();
  // Kills the process. What it has handed to the kernel survives, which includes every commit.
  void crash();
  void restart();
  void send(int signal) const;
  // Both work on the files of a stopped server, as a snapshot of its disk does.
  void back_up() const;
  void restore() const;

 private:
  void end_with(int signal);

  TempDir home_;
  uint16_t port_;
  std::vector<std::string> options_;
  std::atomic<int> databases_ = 0;
  std::unique_ptr<Process> process_;
};

}  // namespace fanlog::test
