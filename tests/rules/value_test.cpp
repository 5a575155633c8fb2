#include "scheme/value.h"

#include <catch2/catch.hpp>
#include <cmath>
#include <random>

#include "scheme/event.h"
#include "scheme/rules/literal.h"
#include "scheme/rules/sort_key.h"
#include "support/postgres/connection.h"
#include "support/text/calendar.h"
#include "tests/harness/postgres_server.h"

namespace fanlog::test {
namespace {

using value::Moment;

constexpr ValueKind kMomentKinds[] = {ValueKind::Date, ValueKind::Timestamp, ValueKind::UtcTimestamp};

// Many of the times have a short fraction, or none.
int64_t random_time(std::mt19937_64& random) {
  const auto time = static_cast<int64_t>(random() % calendar::kMicrosecondsInDay);
  int64_t unit = 1;
  for (uint64_t zeros = random() % 8; zeros > 0; --zeros) unit *= 10;
  return time - time % unit;
}

TEST_CASE("each day of the calendar follows the one before", "[value]") {
  CHECK(calendar::days_since_1970({1970, 1, 1}) == 0);
  calendar::Date expected{-401, 1, 1};
  for (int64_t days = calendar::days_since_1970(expected); expected.year < 402; ++days) {
    if (calendar::date_of(days) != expected || calendar::days_since_1970(expected) != days) FAIL("day " << days);
    ++expected.day;
    if (!calendar::exists(expected)) expected = {expected.year, expected.month + 1, 1};
    if (!calendar::exists(expected)) expected = {expected.year + 1, 1, 1};
  }
}

TEST_CASE("a printed value reads as itself", "[value]") {
  std::mt19937_64 random(1);
  for (int round = 0; round < 5000; ++round) {
    const ValueKind kind = kMomentKinds[round % 3];
    const Moment moment{static_cast<int64_t>(random() % 7'000'000'000) - 3'500'000'000,
                        kind == ValueKind::Date ? 0 : random_time(random)};
    CAPTURE(round);
    REQUIRE(value::parse_moment(kind, value::moment_text(kind, moment)) == moment);
    REQUIRE(value::parse_time(value::time_text(moment.microseconds)) == moment.microseconds);

    const auto number = std::bit_cast<double>(random());
    const double read = value::parse_number<double>(value::float_text(number)).value();
    REQUIRE((std::isnan(number) ? std::isnan(read) : read == number));

    std::string bytes(value::kUuidBytes, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    std::string again(value::kUuidBytes, '\0');
    REQUIRE((value::parse_uuid(value::uuid_text(bytes), again.data()) && again == bytes));
    bytes.resize(random() % bytes.size());
    REQUIRE((value::parse_bytes(value::bytes_text(bytes), again) && again == bytes));
  }
}

TEST_CASE("only hexadecimal digits read as bytes", "[value]") {
  std::string bytes;
  for (int code = 0; code < 256; ++code) {
    const auto letter = static_cast<char>(code);
    CAPTURE(code);
    REQUIRE(value::parse_bytes(std::string("\\x0") + letter, bytes) == (std::isxdigit(code) != 0));
    REQUIRE(value::parse_bytes(std::string("\\x") + letter + '0', bytes) == (std::isxdigit(code) != 0));
  }
  CHECK_FALSE(value::parse_bytes("\\x0", bytes));
  CHECK_FALSE(value::parse_bytes("00", bytes));
}

TEST_CASE("extended and misspelt values are not read as nearby ones", "[value]") {
  for (const char* text : {"", "0000-00-00", "0000-01-01", "2030-00-10", "2030-02-30", "2100-02-29", "2030-04-31",
                           "2030-1-01", "2030-01-1", "2030-1-1", "999-01-01", "2030-01-01 ", "Infinity"}) {
    CAPTURE(text);
    CHECK_FALSE(value::parse_moment(ValueKind::Date, text));
  }
  for (const char* text :
       {"-01:00:00", "24:00:01", "838:59:59", "9:30:00", "09:30", "09:60:00", "09:30:00.", "09:30:00.1234567"}) {
    CAPTURE(text);
    CHECK_FALSE(value::parse_time(text));
    CHECK_FALSE(value::parse_moment(ValueKind::Timestamp, std::string("2030-01-01 ") + text));
  }
  CHECK_FALSE(value::parse_moment(ValueKind::Timestamp, "2030-01-01 24:00:00"));
  CHECK_FALSE(value::parse_moment(ValueKind::UtcTimestamp, "2030-01-01 10:00:00"));
  CHECK_FALSE(value::parse_moment(ValueKind::UtcTimestamp, "2030-01-01 10:00:00+00:30"));
}

TEST_CASE("dates and times have the text that PostgreSQL gives them", "[value]") {
  pg::Connection connection(PostgresServer::shared().create_database().url());
  std::mt19937_64 random(2);
  std::string rows = "(-2440588, 0::int8), (106762939, 86399999999)";
  for (int round = 0; round < 3000; ++round) {
    const uint64_t span = round % 2 == 0 ? 3'000'000 : 109'000'000;
    rows += fmt::format(", ({}, {})", static_cast<int64_t>(random() % span) - 2'440'588, random_time(random));
  }
  const pg::Result result =
      connection.execute("select days, micros, d, d + t, (d + t) at time zone 'UTC', t from (values " + rows +
                         ") v (days, micros), lateral (select date '1970-01-01' + days, time '00:00' + micros * "
                         "interval '1 us') x (d, t)");
  REQUIRE(result.rows() == 3002);
  for (int row = 0; row < result.rows(); ++row) {
    for (int index = 0; index < 3; ++index) {
      const Moment moment{result.integer(row, 0), index == 0 ? 0 : result.integer(row, 1)};
      REQUIRE(value::moment_text(kMomentKinds[index], moment) == result.string(row, 2 + index));
      REQUIRE(value::parse_moment(kMomentKinds[index], result.text(row, 2 + index)) == moment);
    }
    REQUIRE(value::time_text(result.integer(row, 1)) == result.string(row, 5));
  }
}

TEST_CASE("arrays that PostgreSQL prints come apart into their elements", "[value]") {
  pg::Connection connection(PostgresServer::shared().create_database().url());
  const std::vector<std::string> fragments = {"", "NULL", "null", "a", "é", " ", ",", "\"", "\\", "{", "}", "\n"};
  std::mt19937_64 random(3);
  std::vector<Cell> elements;
  std::string storage;
  for (int round = 0; round < 300; ++round) {
    std::array<std::string, 2> texts;
    for (std::string& text : texts) {
      for (uint64_t left = random() % 4; left > 0; --left) text += fragments[random() % fragments.size()];
    }
    const std::string array = connection.execute("select array[$1::text, null, $2]", {texts[0], texts[1]}).string();
    CAPTURE(array);
    REQUIRE(value::parse_array(array, elements, storage));
    REQUIRE(elements == std::vector{Cell::value(texts[0]), Cell::null(), Cell::value(texts[1])});
  }
}

TEST_CASE("the sort keys of moments are those of version 0.1.0", "[value]") {
  // A filter's identity is a hash of its keys, so other keys would have every filtered table loaded again.
  const auto key = [](ValueKind kind, Reading reading, std::string_view literal) {
    std::string scratch;
    return to_hex(sort_key(reading, normalize_literal(kind, literal).value(), scratch).value());
  };
  CHECK(key(ValueKind::Date, Reading::Date, "2030-1-31") == "0380000000d9bee41d8000000000000000");
  CHECK(key(ValueKind::Date, Reading::Date, "0753-04-21 bc") == "0380000000d9af63458000000000000000");
  CHECK(key(ValueKind::Date, Reading::Date, "-infinity") == "00");
  CHECK(key(ValueKind::Time, Reading::Time, "9:30") == "80000007f67a9600");
  CHECK(key(ValueKind::Timestamp, Reading::Timestamp, "2030-01-31 24:00") == "0380000000d9bee41e8000000000000000");
  CHECK(key(ValueKind::UtcTimestamp, Reading::UtcTimestamp, "2030-01-01T00:30:00.5+05:30") ==
        "0380000000d9bee3fe8000000fecfccd20");
}

TEST_CASE("a type's details are read from the name that PostgreSQL gives it", "[value]") {
  pg::Connection connection(PostgresServer::shared().create_database().url());
  connection.execute("create type public.\"date(3)\" as (a int); create domain public.small as int2");
  const std::vector<std::tuple<std::string, ValueKind, TypeDetails>> types = {
      {"int2", ValueKind::Integer, {.bits = 16}},
      {"int8", ValueKind::Integer, {.bits = 64}},
      {"oid", ValueKind::Integer, {.bits = 32, .is_unsigned = true}},
      {"public.small", ValueKind::Integer, {}},
      {"numeric", ValueKind::Decimal, {}},
      {"numeric(7)", ValueKind::Decimal, {.precision = 7, .scale = 0}},
      {"numeric(1000, 2)", ValueKind::Decimal, {.precision = 1000, .scale = 2}},
      {"varchar(20)", ValueKind::Text, {.length = 20}},
      {"char", ValueKind::PaddedText, {.length = 1}},
      {"name", ValueKind::Text, {.max_bytes = 63}},
      {"timestamptz(0)", ValueKind::UtcTimestamp, {.scale = 0}},
      {"timetz(3)", ValueKind::Other, {}},
      {"interval day to second(2)", ValueKind::Other, {}},
      {"varchar(5)[][]", ValueKind::Other, {.length = 5, .is_array = true, .element = ValueKind::Text}},
      {"inet[]", ValueKind::Other, {.is_array = true}},
      {"public.\"date(3)\"", ValueKind::Other, {.may_be_composite = true}}};
  for (const auto& [declared, kind, details] : types) {
    connection.execute("drop table if exists public.t; create table public.t (c " + declared + ")");
    const std::string name = connection
                                 .execute(
                                     "select format_type(atttypid, atttypmod) from pg_attribute "
                                     "where attrelid = 'public.t'::regclass and attnum = 1")
                                 .string();
    CAPTURE(name);
    CHECK(details_of_postgres_type(name, kind) == details);
  }
}

TEST_CASE("details and dialects survive their encoding", "[value]") {
  const SourceDialect dialect{.kind = SourceKind{99}, .default_schema = ""};
  const Column column{.details = {.bits = 64,
                                  .is_unsigned = true,
                                  .length = 0,
                                  .max_bytes = UINT32_MAX,
                                  .precision = 20,
                                  .scale = -2,
                                  .has_extended_values = true,
                                  .is_array = true,
                                  .element = ValueKind::Decimal,
                                  .may_be_composite = true}};
  const Definition definition{.key = "t", .table = Table{.columns = {column, Column{}}}, .dialect = dialect};
  CHECK(decode_definition(encode_definition(definition)) == definition);
  CHECK(std::get<EpochStart>(decode_event(encode_event(EpochStart{.dialect = dialect}))).dialect == dialect);
  Catalog catalog;
  CHECK(catalog.dialect() == SourceDialect{});
  catalog.apply({.defined = {definition}});
  CHECK(catalog.dialect() == dialect);
}

TEST_CASE("a definition of version 0.1.0 equals the one that the source gives now", "[value]") {
  // That version's encoding of a table with one column, which has neither details nor a dialect.
  const Definition old =
      decode_definition(from_hex("101c400311091200005104040601740101000001010002110d4f000251040306110105000001021115120"
                                 "00011117200020163ff6e756d6572696328001f31302c3229"));
  Column column{.id = 1, .name = "c", .type = "numeric(10,2)", .kind = ValueKind::Decimal};
  column.details = details_of_postgres_type(column.type, column.kind);
  CHECK(old == Definition{.key = "t", .table = Table{.id = 1, .columns = {column}}});
  CHECK(old.table->columns[0].details.precision == 10);
}

}  // namespace
}  // namespace fanlog::test
