#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/harness/postgres_server.h"

struct pg_conn;

namespace fanlog::test {

// An application's connection, for open transactions and for queries too frequent for psql. It shares no code with
// the product's own wrapper, so that the two cannot make the same mistake.
class Session {
 public:
  using Record = std::vector<std::optional<std::string>>;

  explicit Session(const Database& database);

  // The last statement's rows. Throws with the server's whole message.
  std::vector<Record> query(const std::string& statements);
  // The same as psql prints them: `|` between values and a new line between rows.
  std::string sql(const std::string& statements);
  int64_t number(const std::string& statements) { return std::stoll(sql(statements)); }

 private:
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
};

}  // namespace fanlog::test
