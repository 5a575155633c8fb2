#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "tests/harness/mysql/mysql_session.h"

namespace fanlog::test {

// Runs random DDL and DML in MySQL's dialect. It asks the server what the tables look like, so a statement that the
// server refuses is merely left out. Its values are ones that every kind of target can hold.
class MysqlGenerator {
 public:
  // Makes the first tables and their rows.
  MysqlGenerator(const MysqlDatabase& database, uint32_t seed);

  // Runs so many steps that the server accepts.
  void run(int steps);
  // The statements that were accepted.
  const std::string& script() const { return script_; }

 private:
  struct Column {
    std::string name;
    // The index of the family of types that it belongs to.
    size_t family = 0;
    bool is_generated = false;
  };

  size_t below(size_t end) { return random_() % end; }
  bool chance(size_t percent) { return below(100) < percent; }
  template <typename Items>
  const auto& any(const Items& items) {
    return items[below(items.size())];
  }

  bool attempt(const std::string& sql);
  std::vector<std::string> tables();
  // All but `id` and `up`, which every table has. `up` may point to another row's `id`.
  std::vector<Column> columns_of(const std::string& table);

  bool step();
  bool create_table();
  bool change_rows(const std::string& table);
  bool change_table(const std::string& table);
  bool migrate_online(const std::string& table);
  std::string insertion(const std::string& table);
  std::string alteration(const std::string& table);
  std::string clause(const std::string& table, const std::vector<Column>& columns);
  std::string column_definition(size_t family);
  std::string foreign_key();
  std::string any_id();

  MysqlSession session_;
  std::mt19937 random_;
  std::string script_;
};

}  // namespace fanlog::test
