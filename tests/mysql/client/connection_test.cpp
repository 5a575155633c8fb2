#include "support/mysql/connection.h"

#include <catch2/catch.hpp>

#include "tests/harness/mysql/mysql_server.h"
#include "tests/harness/mysql/mysql_session.h"
#include "tests/harness/poll.h"
#include "tests/harness/process.h"

namespace fanlog::test {
namespace {

using Catch::Contains;
using namespace std::string_literals;

TEST_CASE("a MySQL URL is taken apart, and a bad one is refused without its password", "[client]") {
  const mysql::Url url = mysql::parse_url("mysql://a%40b:p%2Fw:x@[::1]:3307/my%20shop?ssl-ca=ca.pem");
  CHECK(url.user == "a@b");
  CHECK(url.password == "p/w:x");
  CHECK(url.server() == "[::1]:3307");
  CHECK(url.database == "my shop");
  CHECK(url.tls_mode == mysql::TlsMode::VerifyCa);
  CHECK(mysql::parse_url("mariadb://").server() == "localhost:3306");
  CHECK(mysql::parse_url("mysql://a,b:2/shop").server(1) == "b:2");
  for (const char* bad :
       {"mysql://u:se/cret@h/d", "mysql://u:se@cret@h", "mysql://u:secret", "mysql://u:secret%2@h", "mysql://h:70000",
        "mysql://h?password=secret", "mysql://h?ssl-mode=secret", "mysql://h?ssl-mode=verify_ca", "mysql://[::1/d"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(mysql::parse_url(bad), UsageError);
    CHECK_THROWS_WITH(mysql::parse_url(bad), !Contains("cret"));
  }
}

TEST_CASE("quoted names and values reach the server unchanged, and errors leave values out", "[client]") {
  mysql::Connection connection(MysqlServer::shared().create_database().url());
  const std::string table = mysql::quote_name("a`b");
  const std::string text = "it's \\ \0 é"s;
  const std::string insert = fmt::format("insert into {} values ({})", table, mysql::quote_text(text));
  connection.execute("create table " + table + " (t varchar(20) primary key); " + insert);
  const mysql::Result stored = connection.execute("select * from " + table);
  CHECK(stored.text(0, 0) == text);

  std::vector<mysql::Result> results;
  connection.send("select 1; " + insert + "; select 2");
  CHECK_THROWS_WITH(connection.receive(results), Contains("Duplicate entry '...' for key"));
  CHECK(results.size() == 1);
  CHECK(connection.execute("select 3").integer() == 3);
}

TEST_CASE("rows stream one by one, and a connection may end amid them", "[client]") {
  mysql::Connection connection(MysqlServer::shared().create_database().url());
  connection.begin_rows("select 1.5, null, ''");
  const mysql::RowCells row = connection.next_row().value();
  REQUIRE(row.size() == 3);
  CHECK(row[0] == "1.5");
  CHECK(!row[1]);
  CHECK(row[2] == "");
  CHECK(!connection.next_row());
  CHECK_THROWS_AS(connection.begin_rows("select * from missing"), mysql::SqlError);

  connection.begin_rows("select repeat('x', 70000), null");
  CHECK(connection.next_row().value()[0] == std::string(70000, 'x'));
  CHECK(!connection.next_row());
  CHECK(connection.execute("select 1").boolean());
  connection.begin_rows("select repeat('x', 1000000) from information_schema.collations");
  CHECK(connection.next_row());
}

TEST_CASE("a server is never sent a file", "[client]") {
  const MysqlDatabase database = MysqlServer::shared().create_database();
  database.sql("SET GLOBAL local_infile = 1; CREATE TABLE t (a text)");
  const TempDir folder;
  put_contents(folder.path() / "rows", "from the disk\n");
  const std::string load = fmt::format("load data local infile '{}/rows' into table t", folder.path().string());
  CHECK_THROWS(mysql::Connection(database.url()).execute(load));
  CHECK(database.sql("SELECT count(*) FROM t") == "0");
}

TEST_CASE("an interrupted statement ends on the server too", "[client]") {
  const MysqlDatabase database = MysqlServer::shared().create_database();
  MysqlSession holder(database);
  holder.sql("CREATE TABLE t (a int); LOCK TABLES t WRITE");
  MysqlSession observer(database);
  const auto is_waiting = [&] {
    return observer.number("SELECT count(*) FROM information_schema.processlist WHERE info = 'select a from t'") > 0;
  };
  mysql::Connection connection(database.url(), {.interrupted = is_waiting});
  CHECK_THROWS_AS(connection.execute("select a from t"), Unavailable);
  eventually([&] { return !is_waiting(); }, "the statement to end");
}

TEST_CASE("a password and TLS work with the server's default login", "[client][sample]") {
  const TempDir folder;
  const auto make_certificate = [&](const std::string& name) {
    output_of({.words = {"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                         "-subj", "/CN=" + name, "-keyout", name + ".key", "-out", name + ".pem"},
               .folder = folder.path()});
    return (folder.path() / name).string();
  };
  const std::string own = make_certificate("db.example");
  const std::string other = make_certificate("other.example");
  MysqlServer server({"--ssl-cert=" + own + ".pem", "--ssl-key=" + own + ".key"});
  const MysqlDatabase database = server.create_database();
  database.sql("CREATE USER ann IDENTIFIED BY 'se@cret'; GRANT SELECT ON *.* TO ann");
  const std::string url = database.url("ann:se%40cret");

  CHECK(!mysql::Connection(url + "?ssl-mode=DISABLED").is_encrypted());
  CHECK(mysql::Connection(url).is_encrypted());
  CHECK(mysql::Connection(url + "?ssl-ca=" + own + ".pem").is_encrypted());
  CHECK_THROWS_AS(mysql::Connection(url + "?ssl-ca=" + other + ".pem"), Unavailable);
  CHECK_THROWS_AS(mysql::Connection(url + "?ssl-mode=VERIFY_IDENTITY&ssl-ca=" + own + ".pem"), Unavailable);
  CHECK_THROWS_WITH(mysql::Connection(database.url("ann:wrong")), Contains("Access denied") && !Contains("wrong"));

  // TLS and the library both read ahead, and neither may hide a packet from a poll.
  mysql::Connection connection(url);
  CHECK(!connection.poll_packet({}));
  constexpr uint8_t kQuery = 3;
  connection.send_command(kQuery, "select repeat('x', 3000) union all select repeat('y', 20000) union all select 'z'");
  std::string_view packet;
  while (packet != "\1z") packet = connection.poll_packet(std::chrono::seconds(30)).value();
}

TEST_CASE("a server without TLS gets no login when the URL demands TLS", "[client][sample]") {
  const MysqlServer server({is_mariadb() ? "--skip-ssl" : "--tls-version="});
  const TempDir folder;
  put_contents(folder.path() / "ca.pem", "");
  const std::string authority = "&ssl-ca=" + (folder.path() / "ca.pem").string();
  // The server would answer a login with "Access denied".
  const std::string url = server.admin().url("root:wrong");
  CHECK_THROWS_WITH(mysql::Connection(url), Contains("Access denied"));
  for (const std::string& mode : {"REQUIRED"s, "VERIFY_CA" + authority, "VERIFY_IDENTITY" + authority}) {
    CAPTURE(mode);
    CHECK_THROWS_WITH(mysql::Connection(url + "?ssl-mode=" + mode), Contains("does not offer TLS"));
  }
}

}  // namespace
}  // namespace fanlog::test
