#include "sink/sqlite/values.h"

#include <catch2/catch.hpp>

#include "tests/harness/temp_dir.h"

namespace fanlog::test {
namespace {

const sql::StoredColumn kTextColumn{.kind = ValueKind::Text};

TEST_CASE("text with a zero byte is stored as that text, and never as a foreign value", "[value]") {
  using namespace std::string_literals;
  const TempDir folder;
  sqlite::Database database(folder.path() / "values.db", sqlite::Database::Mode::Create, [] { return false; });
  for (const std::string& text : {"\0"s, "\0i5"s, "\0tx"s, "\0b"s, "a\0b"s}) {
    CAPTURE(to_hex(text));
    sqlite::Statement echo(database, "SELECT ?");
    std::string buffer;
    echo.bind(1, sqlite::stored_value(kTextColumn, Cell::value(text), buffer));
    REQUIRE(echo.next());
    CHECK(echo.value(0) == sqlite::Value::of_text(text));
    CHECK(sqlite::read_cell(kTextColumn, echo.value(0), buffer) == Cell::value(text));
    CHECK_THROWS_WITH(sqlite::literal_of(echo.value(0)), Catch::Contains("zero byte"));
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
    const Cell cell = sqlite::read_cell(kTextColumn, read.value(0), text);
    CHECK(sqlite::is_foreign_value(cell));
    sqlite::Statement same(database, "SELECT ? IS " + stored);
    std::string buffer;
    same.bind(1, sqlite::stored_value(kTextColumn, cell, buffer));
    REQUIRE(same.next());
    CHECK(same.integer(0) == 1);
  }
}

}  // namespace
}  // namespace fanlog::test
