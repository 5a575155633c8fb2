#include "scheme/rules/unfit.h"

#include <catch2/catch.hpp>
#include <set>

#include "scheme/rules/row_masker.h"
#include "tests/rules/sketch.h"

namespace fanlog::test {
namespace {

TableViewPtr view_under_unfit_rule(const std::string& column, Mask rule) {
  Catalog catalog;
  define(catalog,
         {sketch_table(
             1, "t",
             {{"id", ValueKind::Date}, {"f", ValueKind::Float64}, {"s", ValueKind::Text}, {"n", ValueKind::Integer}})});
  rule.is_for_unfit = true;
  return project(catalog, {}, {.table_rules = {{"public.t", {.unfit = {{column, rule}}}}}}).tables.at(1);
}

TEST_CASE("the unfit values are those that some vendor lacks") {
  for (const char* date : {"0000-00-00", "1987-06-00", "1990-02-30", "0000-01-01", "0753-04-21 BC", "10000-01-01",
                           "infinity", "-infinity"}) {
    CHECK(is_unfit(ValueKind::Date, date));
  }
  for (const char* date : {"0001-01-01", "2000-02-29", "9999-12-31"}) CHECK_FALSE(is_unfit(ValueKind::Date, date));
  CHECK(is_unfit(ValueKind::UtcTimestamp, "0000-00-00 00:00:00+00"));
  CHECK_FALSE(is_unfit(ValueKind::UtcTimestamp, "9999-12-31 23:59:59.999999+00"));
  for (const char* number : {"NaN", "Infinity", "-Infinity", "-0"}) CHECK(is_unfit(ValueKind::Float64, number));
  CHECK_FALSE(is_unfit(ValueKind::Float64, "-0.5"));
  CHECK(is_unfit(ValueKind::Text, std::string("a\0", 2)));
  CHECK_FALSE(is_unfit(ValueKind::Text, "NaN"));
}

TEST_CASE("no two texts are escaped alike") {
  const std::vector<std::string> letters{"", "a", std::string(1, '\0'), "\u2400", "\u241b"};
  std::set<std::string> texts;
  std::set<std::string> images;
  for (const std::string& first : letters) {
    for (const std::string& second : letters) {
      for (const std::string& third : letters) {
        const std::string& text = *texts.insert(std::string(first).append(second).append(third)).first;
        CHECK_FALSE(is_unfit(ValueKind::Text, *images.insert(escape_zero_bytes(text)).first));
      }
    }
  }
  CHECK(images.size() == texts.size());
  CHECK(escape_zero_bytes("plain \\ é") == "plain \\ é");
}

TEST_CASE("an unfit rule leaves all other cells alone") {
  RowMasker masker(view_under_unfit_rule("f", {Mask::Kind::Value, "0"}));
  for (const auto& [given, sent] :
       std::vector<std::pair<std::string, std::string>>{{"NaN", "0"}, {"1.5", "1.5"}, {"NULL", "NULL"}, {"=", "="}}) {
    const std::vector<std::string> row{"2000-01-01", given, "NaN", "1"};
    const std::vector<std::string> expected{"2000-01-01", sent, "NaN", "1"};
    const std::vector<Cell> cells = cells_of(row);
    CHECK(std::ranges::equal(masker.mask(cells), cells_of(expected)));
  }
}

TEST_CASE("an unfit rule that cannot hold is refused with its remedy") {
  CHECK_THAT(view_under_unfit_rule("id", {Mask::Kind::Null})->problem,
             Catch::StartsWith("`unfit`") && Catch::Contains("is in the key"));
  CHECK_THAT(view_under_unfit_rule("f", {Mask::Kind::Value, "NaN"})->problem, Catch::Contains("does not fit"));
  CHECK_THAT(view_under_unfit_rule("f", {Mask::Kind::Escaped})->problem, Catch::Contains("is for text"));
  CHECK_THAT(view_under_unfit_rule("n", {Mask::Kind::Null})->problem, Catch::Contains("has no unfit values"));
  CHECK(view_under_unfit_rule("id", {Mask::Kind::Text})->problem.empty());
}

}  // namespace
}  // namespace fanlog::test
