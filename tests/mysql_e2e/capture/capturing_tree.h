#pragma once

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <fstream>
#include <sstream>
#include <string>

#include "tests/harness/mysql/compare_mysql.h"
#include "tests/harness/mysql/mysql_session.h"
#include "tests/harness/tree.h"

namespace fanlog::test {

// The origin `hq` and the SQLite sink `lite`, for a database with the table `entry`. They are not started yet.
struct CapturingTree {
  explicit CapturingTree(MysqlServer& server = MysqlServer::shared()) : source(server.create_database()) {
    source.sql("CREATE TABLE entry (id INT PRIMARY KEY, note TEXT); INSERT INTO entry VALUES (1, 'first')");
    tree.add_origin("hq", source.url());
    tree.add_sink("lite", "hq", lite.url());
  }

  void start() {
    tree.start();
    require_equal_copy();
    loads_at_start = loads();
    REQUIRE(loads_at_start > 0);
  }

  void require_equal_copy() const {
    tree.wait();
    REQUIRE(difference(source, lite) == "");
  }

  // A load would also end in an equal copy, and so would hide a fault of capture.
  void require_streamed_copy() const {
    require_equal_copy();
    REQUIRE(loads() == loads_at_start);
  }

  size_t count_in_log(const std::string& node, std::string_view part) const {
    const std::string log = (std::stringstream() << std::ifstream(tree.log_of(node)).rdbuf()).str();
    size_t count = 0;
    for (size_t at = log.find(part); at != std::string::npos; at = log.find(part, at + 1)) ++count;
    return count;
  }

  size_t loads() const { return count_in_log("lite", "loaded "); }
  std::string ids() const { return lite.sql("SELECT group_concat(id) FROM (SELECT id FROM entry ORDER BY id)"); }

  // The file and the offset at which the source's binary log ends.
  std::pair<std::string, int64_t> log_end() const {
    const MysqlSession::Record last = MysqlSession(source).query("SHOW BINARY LOGS").back();
    return {last[0].value(), std::stoll(last[1].value())};
  }

  // Types the remedy of a halt at a gap.
  void go_on_past_gap() {
    tree.stop("hq");
    tree.run({"teardown", "hq"});
    tree.launch("hq");
  }

  MysqlDatabase source;
  Tree tree;
  SqliteFile lite{tree.folder() / "lite.db"};
  size_t loads_at_start = 0;
};

}  // namespace fanlog::test
