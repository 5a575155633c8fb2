#include "origin/mysql/snapshot/lock_watch.h"

#include <catch2/catch.hpp>
#include <future>
#include <thread>

#include "tests/harness/mysql/mysql_session.h"
#include "tests/harness/poll.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a read gives way to DDL that waits for it, and not to writers", "[load][sample]") {
  const MysqlDatabase database = MysqlServer::shared().create_database();
  std::future<void> alter;
  MysqlSession reader(database);
  reader.sql("CREATE TABLE t (id int PRIMARY KEY); BEGIN; SELECT * FROM t");
  mysql::Connection asking(database.url());
  const Table table{.name = {database.name(), "t"}};
  mysql_source::LockWatch watch(table, asking, 0ms);
  {
    MysqlSession writer(database);
    writer.sql("BEGIN; INSERT INTO t VALUES (1)");
    // The watch does not look at a read that has only just begun.
    std::this_thread::sleep_for(250ms);
    CHECK_NOTHROW(watch.give_way());
  }
  alter = std::async(std::launch::async, [&] { database.sql("ALTER TABLE t ADD v int"); });
  const auto watch_on = [&] {
    watch.give_way();
    return false;
  };
  CHECK_THROWS_WITH(eventually(watch_on, "the read to give way"), Catch::Contains("gave way"));
}

}  // namespace
}  // namespace fanlog::test
