#include "sink/sqlite/values.h"

#include <catch2/catch.hpp>

#include "tests/harness/temp_dir.h"

namespace fanlog::test {
namespace {

TEST_CASE("text with a zero byte is stored as that text, and never as a foreign value", "[value]") {
  using namespace std::string_literals;
  const TempDir folder;
  sqlite::Database database(folder.path() / "values.db", sqlite::Database::Mode::Create, [] { return false; });
  for (const std::string& text : {"\0"s, "\0i5"s, "\0tx"s, "\0b"s, "a\0b"s}) {
    CAPTURE(to_hex(text));
    sqlite::Statement echo(database, "SELECT ?");
    std::string buffer;
    sqlite::bind_cell(echo, 1, ValueKind::Text, Cell::value(text), buffer);
    REQUIRE(echo.next());
    CHECK(echo.storage(0) == sqlite::Statement::Storage::Text);
    CHECK(echo.text(0) == text);
    CHECK(sqlite::read_cell(echo, 0, ValueKind::Text, buffer) == Cell::value(text));
    CHECK_THROWS_WITH(sqlite::literal_of(ValueKind::Text, text), Catch::Contains("zero byte"));
  }
}

TEST_CASE("a foreign value is bound as it was stored", "[value]") {
  const TempDir folder;
  sqlite::Database database(folder.path() / "values.db", sqlite::Database::Mode::Create, [] { return false; });
  for (const std::string stored : {"5", "0.5", "x'00'", "CAST(x'00ff6935' AS TEXT)"}) {
    CAPTURE(stored);
    sqlite::Statement read(database, "SELECT " + stored);
    REQUIRE(read.next());
    std::string text;
    const Cell cell = sqlite::read_cell(read, 0, ValueKind::Text, text);
    CHECK(sqlite::is_foreign_value(cell));
    sqlite::Statement same(database, "SELECT ? IS " + stored);
    std::string buffer;
    sqlite::bind_cell(same, 1, ValueKind::Text, cell, buffer);
    REQUIRE(same.next());
    CHECK(same.integer(0) == 1);
  }
}

}  // namespace
}  // namespace fanlog::test
