#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <string>

#include "tests/harness/mysql/mysql_session.h"

namespace fanlog::test {

// The bank of tests/e2e/rig/bank.h in MySQL's dialect, so `Bank::check_books` reads its copies too.
class MysqlBank {
 public:
  static void create_tables(const MysqlDatabase& source);

  MysqlBank(MysqlDatabase source, uint64_t seed) : source_(std::move(source)), random_(seed) {}

  // Runs one transaction or migration. After an exception, the next one connects anew.
  void do_business();

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % static_cast<uint64_t>(limit)); }
  std::string transfer();
  std::string payroll();
  std::string migration();

  MysqlDatabase source_;
  std::optional<MysqlSession> session_;
  std::mt19937_64 random_;
};

}  // namespace fanlog::test
