#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <string>

#include "tests/harness/postgres_server.h"
#include "tests/harness/process.h"

// What goes on beside a test.
namespace fanlog::test {

// Calls a function again and again on a thread of its own, with a pause that leaves the nodes some of the processor.
class Repeater {
 public:
  Repeater(std::chrono::milliseconds pause, std::function<void()> round);
  ~Repeater() { stopping_ = true; }

  // Throws what a round threw, or that none was made.
  void finish();
  // Throws, with `name`, if a round has thrown by now.
  void check(const std::string& name);

 private:
  std::atomic<bool> stopping_ = false;
  std::future<int> rounds_;
};

// pgbench's bank transfers, at a steady rate.
class Pgbench {
 public:
  static void create_tables(const Database& source);

  explicit Pgbench(const Database& source);

  // Returns once some more transfers have been committed.
  void await_transfers() const;
  // Returns once the last transfer has ended. Throws if the source refused one.
  void finish();

 private:
  Database source_;
  Process process_;
};

// Reads a copy of pgbench's tables through `query` again and again, and throws from `finish` unless the balances of
// accounts, tellers and branches and the sum of the history agreed in every read.
Repeater balance_reader(std::function<std::string(const std::string&)> query);

template <typename Target>
Repeater balance_reader_of(const Target& target) {
  return balance_reader([&target](const std::string& query) { return target.sql(query); });
}

}  // namespace fanlog::test
