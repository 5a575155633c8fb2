#include <catch2/catch.hpp>
#include <limits>

#include "support/bytes.h"
#include "support/crypto.h"
#include "support/postgres/connection.h"
#include "support/text/text.h"
#include "support/text/timestamps.h"
#include "tests/harness/poll.h"
#include "tests/harness/postgres_server.h"

namespace fanlog {

TEST_CASE("numbers come back from their bytes") {
  for (const int64_t value : {int64_t{0}, int64_t{-1}, int64_t{127}, int64_t{128}, std::numeric_limits<int64_t>::min(),
                              std::numeric_limits<int64_t>::max()}) {
    std::string bytes;
    put_signed_varint(bytes, value);
    put_varint(bytes, static_cast<uint64_t>(value));
    put_big_endian(bytes, static_cast<uint64_t>(value));
    ByteReader reader(bytes);
    CHECK(reader.signed_varint() == value);
    CHECK(reader.varint() == static_cast<uint64_t>(value));
    CHECK(reader.big_endian<uint64_t>() == static_cast<uint64_t>(value));
    CHECK_THROWS_AS(reader.byte(), Error);
  }
  CHECK_THROWS_AS(ByteReader("\x05hi").sized(), Error);
  CHECK_THROWS_AS(ByteReader("no end").zero_terminated(), Error);
}

TEST_CASE("a star matches any run of characters, and nothing else is special") {
  CHECK(glob_matches("public.*", "public.orders"));
  CHECK(glob_matches("*.tmp_*", "a.tmp_"));
  CHECK(glob_matches("a*b*b", "abb"));
  CHECK_FALSE(glob_matches("a*b*b", "ab"));
  CHECK_FALSE(glob_matches("ab*ba", "aba"));
  CHECK_FALSE(glob_matches("a?[b]", "axb"));
}

TEST_CASE("users' text stays text") {
  CHECK(printable("a\x1b[2Jb\nc\xc2\x9b\xc3\xa9") == "a\\x1b[2Jb\\nc\\u009b\xc3\xa9");
  CHECK(quote_name("a.b", "x\"y") == R"("a.b"."x""y")");
  CHECK(quote_text("it's") == "'it''s'");
}

TEST_CASE("only a key's owner signs for it and opens its notes") {
  const SecretKey key = SecretKey::generate();
  const SecretKey other = SecretKey::generate();
  CHECK(key.public_key().verifies("text", view(key.sign("text"))));
  CHECK_FALSE(key.public_key().verifies("text", view(other.sign("text"))));
  CHECK(SecretKey(key.seed()).decrypt(key.encrypt("note")) == "note");
  CHECK_FALSE(other.decrypt(key.encrypt("note")));
}

TEST_CASE("a connection's text does not depend on the database's settings") {
  const test::Database database = test::PostgresServer::shared().create_database();
  database.sql(R"(do $$ begin
    execute format('alter database %I set DateStyle = SQL, DMY', current_database());
    execute format('alter database %I set TimeZone = ''Asia/Tokyo''', current_database());
    execute format('alter database %I set extra_float_digits = 0', current_database());
  end $$)");
  pg::Connection connection(database.url());
  CHECK(connection.execute("select timestamptz '2031-02-09 00:00+00'").text() == "2031-02-09 00:00:00+00");
  CHECK(connection.execute_prepared("select $1::float8", {"1.0000000000000002"}).text() == "1.0000000000000002");
}

TEST_CASE("text with a zero byte is refused, and not cut short") {
  const test::Database database = test::PostgresServer::shared().create_database();
  pg::Connection connection(database.url());
  const std::string text("a\0b", 3);
  CHECK_THROWS_WITH(connection.execute("select $1::text", {text}), Catch::Contains("zero byte"));
  CHECK_THROWS_WITH(connection.execute("select $1::text", {pg::Parameter::binary(text)}), Catch::Contains("0x00"));
  connection.execute("create table public.t (c text)");
  connection.begin_copy("copy public.t from stdin");
  connection.put_copy(text + '\n');
  CHECK_THROWS_WITH(connection.end_copy(), Catch::Contains("0x00"));
}

TEST_CASE("a refused statement is told from a lost server") {
  const test::Database database = test::PostgresServer::shared().create_database();
  pg::Connection connection(database.url());
  CHECK_THROWS_AS(connection.execute("select 1 / 0"), pg::SqlError);
  CHECK(connection.execute("select 2").integer() == 2);
  CHECK_THROWS_AS(connection.execute("select pg_terminate_backend(pg_backend_pid())"), Unavailable);
  CHECK_THROWS_AS(pg::Connection("host=127.0.0.1 port=" + std::to_string(test::free_port())), Unavailable);
}

TEST_CASE("a URL's hosts are tried in turn, with its other settings") {
  test::PostgresServer& server = test::PostgresServer::shared();
  pg::Connection connection(
      fmt::format("postgresql://postgres@127.0.0.1:{},127.0.0.1:{}/postgres?options=-ca.b%3D'%5C%5C", test::free_port(),
                  server.port()));
  CHECK(connection.execute("show a.b").text() == "'\\");
}

TEST_CASE("times are read as PostgreSQL and ISO 8601 write them") {
  for (const char* text : {"2026-03-01T13:05:09.25Z", "2026-03-01 14:05:09.250+01", "2026-03-01 07:35:09.25-05:30",
                           "2026-03-01 13:05:09.25 UTC", "2026-03-01 14:05:09.2499991 +0100"}) {
    CAPTURE(text);
    CHECK(parse_timestamp(text) == 1'772'370'309'250'000);
  }
  CHECK(format_timestamp(1'772'370'309'250'000) == "2026-03-01T13:05:09.250000Z");
  CHECK(parse_timestamp("2026-03-01 13:05Z") == 1'772'370'300'000'000);
  for (const char* text : {"", "2026-03-01", "2026-02-29 10:00", "2026-03-01 24:00", "2026-03-01 10:00:61",
                           "2026-03-01 10:00:00.", "2026-03-01 10:00 CET", "2026-03-01 10:00+1", "14:05"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_timestamp(text));
  }
}

TEST_CASE("an interruption ends a long statement") {
  const test::Database database = test::PostgresServer::shared().create_database();
  bool interrupted = false;
  pg::Connection connection(database.url(), {.interrupted = [&] { return interrupted; }});
  interrupted = true;
  CHECK_THROWS_AS(connection.execute("select pg_sleep(600)"), Unavailable);
}

TEST_CASE("a malformed URL's password is not repeated") {
  CHECK_THROWS_WITH(pg::Connection("postgresql://me:hunter%zz2@127.0.0.1/db"),
                    Catch::Contains("malformed") && !Catch::Contains("hunter"));
}

}  // namespace fanlog
