// Rows that are far larger than their log, or that the source cannot send at all.
#include <catch2/catch.hpp>

#include "tests/e2e/small_tree.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

TEST_CASE_METHOD(SmallTree, "a backlog of compressed values makes no large temporary file on the source") {
  const bool may_set_limit = GENERATE(true, false);
  CAPTURE(may_set_limit);
  tree.remove("lite");
  source.sql("CREATE TABLE doc (id int PRIMARY KEY, body text COMPRESSION lz4)");
  if (!may_set_limit) {
    source.sql("CREATE ROLE reader_" + source.name() + " LOGIN");
    tree.add_origin("hq", source.url("reader_" + source.name()));
    tree.save();
    source.sql(tree.run({"check", "--sql", "hq"}));
  }
  start_with("");
  tree.stop("hq");
  Session session(source);
  const std::string before = session.sql("SELECT pg_current_wal_lsn()");
  session.query(R"(
    INSERT INTO doc SELECT g, repeat('reading ', 100000) FROM generate_series(1, 100) g;
    INSERT INTO doc SELECT g, repeat('x', 1000) FROM generate_series(101, 4100) g)");
  const int64_t log = session.number("SELECT pg_current_wal_lsn() - '" + before + "'");
  tree.launch("hq");
  tree.wait();
  // A session reports its statistics when it ends.
  tree.stop("hq");
  const std::string sessions = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'fanlog_hq'";
  eventually([&] { return session.number(sessions) == 0; }, "the origin's sessions to end");
  CHECK(session.number("SELECT temp_bytes FROM pg_stat_database WHERE datname = current_database()") < 10 * log);
  CHECK_THAT(contents_of(tree.log_of("hq")), Contains(may_set_limit ? "temporary file" : "temp_file_limit"));
  CHECK(pg.sql("SELECT count(*), sum(length(body)) FROM doc") == "4100|84000000");
}

// The row is neither the first of its table nor behind another of them, so only its position can tell its table.
void halt_and_go_on(SmallTree& small, const std::string& row, const std::string& reason) {
  small.start_with(R"(
    CREATE TABLE note (id int PRIMARY KEY);
    CREATE TABLE junk (id int PRIMARY KEY, words text, bytes bytea COMPRESSION lz4))");
  small.source.sql("BEGIN; INSERT INTO junk VALUES (1); INSERT INTO note VALUES (1); INSERT INTO junk VALUES " + row +
                   "; COMMIT");
  eventually([&] { return small.tree.status_of("hq").state == "halted"; }, "the halt", std::chrono::minutes(3));
  CHECK_THAT(small.tree.status_of("hq").error,
             Contains("a row of public.junk") && Contains(reason) && Contains("`fanlog teardown hq`"));

  small.source.sql("DELETE FROM junk WHERE id = 2");
  small.tree.stop("hq");
  small.tree.run({"teardown", "hq"});
  small.tree.launch("hq");
  small.require_copies_equal();
}

TEST_CASE("text with no form in UTF-8 halts the origin with its table's name and a way on") {
  const auto [encoding, row] =
      GENERATE(table<std::string, std::string>({{"SQL_ASCII", R"((2, E'caf\xe9'))"}, {"WIN1252", R"((2, E'\x81'))"}}));
  SmallTree small(PostgresServer::shared(), target_server(), encoding);
  halt_and_go_on(small, row, "UTF-8");
}

TEST_CASE_METHOD(SmallTree, "a row of over 1 GB as text halts the origin with its table's name and a way on",
                 "[slow]") {
  halt_and_go_on(*this, "(2, NULL, convert_to(repeat(repeat('x', 1000), 550000), 'UTF8'))", "1 GB");
}

TEST_CASE_METHOD(SmallTree, "a value beyond the size of a literal reaches a PostgreSQL target", "[slow]") {
  tree.remove("lite");
  start_with("CREATE TABLE file (id int PRIMARY KEY, body bytea COMPRESSION lz4)");
  source.sql("INSERT INTO file VALUES (1, convert_to(repeat(repeat('x', 1000), 270000), 'UTF8'))");
  tree.wait({}, std::chrono::minutes(5));
  CHECK(pg.sql("SELECT md5(body) FROM file") == source.sql("SELECT md5(body) FROM file"));
}

TEST_CASE("a row that the source cannot send does no harm if it is rolled back") {
  SmallTree small(PostgresServer::shared(), target_server(), "SQL_ASCII");
  small.start_with("CREATE TABLE junk (id int PRIMARY KEY, words text)");
  Session application(small.source);
  application.query(
      R"(BEGIN; INSERT INTO junk VALUES (0, E'caf\xe9'); INSERT INTO junk SELECT generate_series(1, 5000))");
  small.source.sql("INSERT INTO junk VALUES (-1)");
  eventually([&] { return contains(contents_of(small.tree.log_of("hq")), "a row of an open transaction"); }, "the row");
  application.query("ROLLBACK; INSERT INTO junk VALUES (1)");
  small.require_copies_equal();
}

}  // namespace
}  // namespace fanlog::test
