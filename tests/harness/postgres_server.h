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

// The path of psql, pgbench and the like: in $PG_BIN, else in the newest /usr/lib/postgresql/*/bin.
std::string postgres_program(const std::string& name);
// The newest /usr/lib/postgresql/*/bin, whatever $PG_BIN says.
std::filesystem::path installed_postgres();

// The address of one database. It owns nothing and can be copied.
class Database {
 public:
  Database(uint16_t port, std::string name) : port_(port), name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  // Every role logs in without a password.
  std::string url(const std::string& role = "postgres") const;
  // Runs `script` through psql and returns its trimmed, unaligned output. Throws at the first error.
  std::string sql(const std::string& script) const;
  // Drops this database's replication slots, ending the sessions that hold them.
  void drop_slots() const;

 private:
  uint16_t port_;
  std::string name_;
};

// A private cluster on loopback, set up for logical decoding, and removed with this object.
class PostgresServer {
 public:
  // Started on first use and stopped at exit. Its slots are dropped after each test.
  static PostgresServer& shared();
  // Drops the slots of the shared server, if a test has started it.
  static void tidy_shared();

  // `settings` are lines of postgresql.conf that override the defaults. `environment` is NAME=VALUE for the server.
  // `programs` is the folder of its initdb and postgres.
  explicit PostgresServer(const std::string& settings = "", std::vector<std::string> environment = {},
                          std::filesystem::path programs = postgres_program(""));
  ~PostgresServer();
  PostgresServer(const PostgresServer&) = delete;
  PostgresServer& operator=(const PostgresServer&) = delete;

  Database create_database(const std::string& encoding = "UTF8");
  void drop_database(const Database& database) const;
  // The database `postgres`.
  Database admin() const { return {port_, "postgres"}; }
  uint16_t port() const { return port_; }

  // Returns once the server takes connections.
  void start();
  void stop();
  // Stops without a checkpoint, losing what the server has not written yet.
  void crash();
  void restart();
  // Both work on the files of a stopped server, slots and all, as a snapshot of its disk does.
  void back_up() const;
  void restore() const;

 private:
  void end_with(int signal);

  std::filesystem::path programs_;
  TempDir home_;
  uint16_t port_;
  std::vector<std::string> environment_;
  std::atomic<int> databases_ = 0;
  std::unique_ptr<Process> process_;
};

}  // namespace fanlog::test
