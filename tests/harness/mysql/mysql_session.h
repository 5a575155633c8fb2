#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/harness/mysql/mysql_server.h"

struct st_mysql;

namespace fanlog::test {

// An application's connection as root, in utf8mb4 and otherwise with the server's defaults. It shares no code with the
// product's own wrapper, so that the two cannot make the same mistake.
class MysqlSession {
 public:
  using Record = std::vector<std::optional<std::string>>;

  explicit MysqlSession(const MysqlDatabase& database);

  // The rows of the last statement that has any. Throws with the server's number and whole message.
  std::vector<Record> query(const std::string& statements);
  // The same with `|` between values and a new line between rows.
  std::string sql(const std::string& statements);
  int64_t number(const std::string& statements) { return std::stoll(sql(statements)); }

 private:
  std::unique_ptr<st_mysql, void (*)(st_mysql*)> connection_;
};

std::string backquoted(std::string_view name);

}  // namespace fanlog::test
