#pragma once

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <string>

#include "tests/harness/mysql/compare_mysql.h"
#include "tests/harness/mysql/mysql_session.h"
#include "tests/harness/tree.h"

namespace fanlog::test {

// The origin `hq`, whose user may not write and which reads tables in tiny ranges, and the SQLite sink `lite`.
struct ReadingTree {
  ReadingTree() {
    source.sql(fmt::format(R"(
      CREATE USER {0} IDENTIFIED BY 'secret';
      GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {0}; GRANT SELECT, LOCK TABLES ON {0}.* TO {0})",
                           source.name()));
    tree.add_origin("hq", source.url(source.name() + ":secret")).environment = {"FANLOG_LOAD_PIECE_BYTES=4096"};
    tree.add_sink("lite", "hq", lite.url());
  }

  // A table of the numbers `n` from 1 to `count`, at most 10,000, for the FROM of a statement.
  static std::string numbers(int count) {
    const std::string digits =
        "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION "
        "SELECT 7 UNION SELECT 8 UNION SELECT 9)";
    return fmt::format(
        "(SELECT 1 + a.d + 10 * b.d + 100 * c.d + 1000 * e.d AS n FROM {0} a, {0} b, {0} c, {0} e HAVING n <= {1}) g",
        digits, count);
  }

  void require_equal_copy() const {
    tree.wait();
    REQUIRE(difference(source, lite) == "");
  }

  MysqlDatabase source = MysqlServer::shared().create_database();
  Tree tree;
  SqliteFile lite{tree.folder() / "lite.db"};
};

// Notes the statements that the server runs while this lives.
class QueryLog {
 public:
  explicit QueryLog(const MysqlDatabase& database) : session_(database) {
    session_.sql(
        "SET sql_log_bin = 0; TRUNCATE mysql.general_log; SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1");
  }
  QueryLog(const QueryLog&) = delete;
  QueryLog& operator=(const QueryLog&) = delete;
  ~QueryLog() { CHECK_NOTHROW(session_.sql("SET GLOBAL general_log = 0")); }

  // How many statements of others match a pattern of LIKE.
  int64_t count(const std::string& pattern) {
    return session_.number(fmt::format(
        "SELECT count(*) FROM mysql.general_log WHERE thread_id <> connection_id() AND argument LIKE '{}'", pattern));
  }

 private:
  MysqlSession session_;
};

}  // namespace fanlog::test
