#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <string>

#include "tests/harness/session.h"

namespace fanlog::test {

// Moves money between two tables, and notes each move in a third. That one has no key, so a row that is lost or applied
// twice shows. Now and then a transaction is large, is rolled back, or changes the scheme.
class Bank {
 public:
  static void create_tables(const Database& source);
  // Reads a copy in one statement. Throws a std::logic_error if the source was never in that state. `query` gives
  // nothing while the copy's server is down.
  static void check_books(const std::function<std::optional<std::string>(const std::string&)>& query);

  Bank(Database source, uint64_t seed) : source_(std::move(source)), random_(seed) {}

  // Runs one transaction. After an exception, the next one connects anew.
  void do_business();

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % static_cast<uint64_t>(limit)); }
  std::string transfer();
  std::string payroll();
  std::string migration();

  Database source_;
  std::optional<Session> session_;
  std::mt19937_64 random_;
};

}  // namespace fanlog::test
