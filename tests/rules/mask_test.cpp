#include "scheme/rules/mask.h"

#include <catch2/catch.hpp>
#include <set>

#include "scheme/rules/mask_hash.h"
#include "scheme/rules/router.h"
#include "scheme/rules/row_masker.h"
#include "scheme/value.h"
#include "tests/rules/sketch.h"

namespace fanlog::test {
namespace {

const MaskKey& test_mask_key() {
  static const MaskKey key{SecretKey(Bytes32{1})};
  return key;
}

std::string hashed(ValueKind kind, std::string_view text) { return hash_value(test_mask_key(), kind, text); }

// The cell that a fixed value becomes in a column of this type, or "refused".
std::string fixed_cell(const std::string& type, ValueKind kind, const std::string& value) {
  Table table = sketch_table(1, "t", {{"id", ValueKind::Integer}, {"c", kind}});
  table.columns[1].details = details_of_postgres_type(type, kind);
  Catalog catalog;
  define(catalog, {table});
  const Rules rules{.table_rules = {{"public.t", {.mask = {{"c", {Mask::Kind::Value, value}}}}}}};
  const TableViewPtr view = project(catalog, {}, rules).tables.at(1);
  return view->problem.empty() ? view->cells[1].mask.value().value : "refused";
}

TEST_CASE("every smallint hashes to another smallint of its own") {
  std::set<int16_t> seen;
  size_t unchanged = 0;
  for (int number = INT16_MIN; number <= INT16_MAX; ++number) {
    const int16_t image = value::parse_number<int16_t>(hashed(ValueKind::Integer, std::to_string(number))).value();
    seen.insert(image);
    unchanged += image == number ? 1 : 0;
  }
  CHECK(seen.size() == 65536);
  CHECK(unchanged == 0);
}

TEST_CASE("a hashed number fits every type that the number fits") {
  for (const char* text : {"2147483647", "-2147483648"})
    CHECK(value::parse_number<int32_t>(hashed(ValueKind::Integer, text)));
  for (const char* text : {"9223372036854775807", "-9223372036854775808"}) {
    CHECK(value::parse_number<int64_t>(hashed(ValueKind::Integer, text)));
  }
  CHECK(hashed(ValueKind::Decimal, std::string(38, '9')).size() == 38);
  CHECK(hashed(ValueKind::Decimal, "123456") == hashed(ValueKind::Integer, "123456"));
}

TEST_CASE("short texts hash one to one, within their length") {
  const std::vector<std::string> letters = {"", "a", "Z", "7", " ", "@", "'", "\n", "é", "Ж", "語", "😀"};
  std::set<std::string> texts;
  for (const std::string& first : letters) {
    for (const std::string& second : letters) {
      for (const std::string& third : letters) texts.insert(std::string(first).append(second).append(third));
    }
  }
  for (char first = 1; first < 127; ++first) {
    for (char second = 1; second < 127; ++second) texts.insert({first, second});
  }
  std::set<std::string> images;
  size_t resized = 0;
  for (const std::string& text : texts) {
    resized += images.insert(hashed(ValueKind::Text, text)).first->size() == text.size() ? 0 : 1;
  }
  CHECK(images.size() == texts.size());
  CHECK(resized == 0);
}

TEST_CASE("padded text hashes as its text does, and a date as its midnight") {
  for (const std::string& text : {std::string("ann"), std::string(23, 'x'), std::string(30, 'x')}) {
    std::string padded = text;
    std::string expected = hashed(ValueKind::Text, text);
    padded.resize(40, ' ');
    expected.resize(40, ' ');
    CHECK(hashed(ValueKind::PaddedText, padded) == expected);
  }
  CHECK(hashed(ValueKind::Timestamp, "1984-02-29 00:00:00") == hashed(ValueKind::Date, "1984-02-29") + " 00:00:00");
  CHECK_THAT(hashed(ValueKind::UtcTimestamp, "2030-01-31 09:30:00.25+00"),
             Catch::Matches(R"((19|20)\d\d-\d\d-\d\d \d\d:\d\d:\d\d\.\d[1-9]\+00)"));
  CHECK_THAT(hashed(ValueKind::Date, "4714-11-24 BC"), Catch::EndsWith(" BC"));
  CHECK(hashed(ValueKind::Date, "infinity") == "infinity");
  CHECK_THAT(hashed(ValueKind::Uuid, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
             Catch::Matches(".{8}-.{4}-4.{3}-[89ab].{16}"));
}

// A copy that is kept up by a later release must go on getting the same hashes.
TEST_CASE("hashes stay as they are, and depend on the key") {
  CHECK(join({hashed(ValueKind::Integer, "42"), hashed(ValueKind::Text, "ann@example.org"),
              hashed(ValueKind::Text, "a.rather.long.name@example.org"),
              hashed(ValueKind::Text, "東京都千代田区千代田一番"), hashed(ValueKind::Bytes, "\\x00ff"),
              hashed(ValueKind::Uuid, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
              hashed(ValueKind::Timestamp, "2030-01-31 09:30:00.5")},
             "|") ==
        "8189|tZpM63K-VqfnYNY|EtaugIoM5rUgEYBNhqfwplyy|冑銥窶佑膢姥瘳鷚肔啊馗哙|\\xb7ab|"
        "95a46c1c-6a7c-459a-aef6-b670a381ee2a|2059-05-02 16:03:01.8");
  const MaskKey other{SecretKey(Bytes32{2})};
  CHECK(other.id() != test_mask_key().id());
  CHECK(hash_value(other, ValueKind::Text, "ann@example.org") != hashed(ValueKind::Text, "ann@example.org"));
}

TEST_CASE("a fixed value is spelt as a target prints it, or refused") {
  CHECK(fixed_cell("numeric(6,2)", ValueKind::Decimal, "007.5") == "7.50");
  CHECK(fixed_cell("numeric(6,2)", ValueKind::Decimal, "-0") == "0.00");
  CHECK(fixed_cell("numeric(6,2)", ValueKind::Decimal, "0.125") == "refused");
  CHECK(fixed_cell("numeric(6,2)", ValueKind::Decimal, "10000") == "refused");
  CHECK(fixed_cell("smallint", ValueKind::Integer, "-32768") == "-32768");
  CHECK(fixed_cell("smallint", ValueKind::Integer, "32768") == "refused");
  CHECK(fixed_cell("integer", ValueKind::Integer, "n/a") == "refused");
  CHECK(fixed_cell("real", ValueKind::Float32, "0.100000001") == "0.1");
  CHECK(fixed_cell("boolean", ValueKind::Boolean, "false") == "f");
  CHECK(fixed_cell("character(4)", ValueKind::PaddedText, "né") == "né  ");
  CHECK(fixed_cell("character varying(2)", ValueKind::Text, "n/a") == "refused");
  CHECK(fixed_cell("text", ValueKind::Text, "").empty());
  CHECK(fixed_cell("timestamp(0) with time zone", ValueKind::UtcTimestamp, "2000-01-01 01:00+01") ==
        "2000-01-01 00:00:00+00");
  CHECK(fixed_cell("time(0) without time zone", ValueKind::Time, "12:00:00.5") == "refused");
  CHECK(fixed_cell("jsonb", ValueKind::Json, "{}") == "{}");
  CHECK(fixed_cell("inet", ValueKind::Other, "10.1/16") == "refused");
}

TEST_CASE("a masked route shares nothing with a clear one, and its filter sees the source's values") {
  Table table = sketch_table(1, "t", {{"id", ValueKind::Integer}, {"mail", ValueKind::Text}});
  table.logs_old_rows = true;
  Catalog catalog;
  define(catalog, {table});
  const auto view_of = [&](const TableRule& rule) {
    return with_mask_key(project(catalog, {}, {.table_rules = {{"public.t", rule}}}).tables.at(1),
                         std::make_shared<const MaskKey>(test_mask_key()));
  };
  TableRouter router({{1, view_of({.where = "id = 1", .mask = {{"id", {Mask::Kind::Hashed}}, {"mail", {}}}})},
                      {2, view_of({.where = "id = 1"})}});
  struct Output : RouteOutput {
    void put(const Route& route, const Change& change) override {
      rows[route.audience.front()] = text_of(change.before) + '>' + text_of(change.after);
    }
    std::map<SinkId, std::string> rows;
  } output;
  router.route(Operation::Update, cells_of({"1", "ann"}), cells_of({"1", "bob"}), output);
  CHECK(output.rows.at(1) == '>' + hashed(ValueKind::Integer, "1") + ",NULL");
  CHECK(output.rows.at(2) == ">1,bob");
  router.route(Operation::Update, cells_of({"1", "bob"}), cells_of({"2", "bob"}), output);
  CHECK(output.rows.at(1) == hashed(ValueKind::Integer, "1") + ",=>");
}

}  // namespace
}  // namespace fanlog::test
