#include "scheme/rules/where.h"

#include <catch2/catch.hpp>
#include <random>

#include "scheme/rules/filter.h"
#include "scheme/rules/filter_set.h"
#include "support/postgres/connection.h"
#include "tests/harness/postgres_server.h"
#include "tests/rules/sketch.h"

namespace fanlog::test {
namespace {

using Catch::Contains;
using Kind = ValueKind;

struct Sample {
  std::string type;
  ValueKind kind;
  // Stored in rows, and also used as literals.
  std::vector<std::string> values;
  std::vector<std::string> literals;
};

const std::vector<Sample>& samples() {
  static const std::vector<Sample> all = {
      {"bigint",
       Kind::Integer,
       {"0", "1", "-1", "10", "16777217", "9007199254740993", "-9223372036854775807", "'-9223372036854775808'", "-17"},
       {"1.0", "0.5", "- 1", "+10", "1e1", "' 10 '", "'-0'", "9007199254740992", "99999999999999999999"}},
      {"numeric",
       Kind::Decimal,
       {"0", "0.00", "1.10", "1.1", "-1.1", "-1.15", "10", "0.01", "-0.01", "1e-40", "'NaN'", "'Infinity'", "'-inf'"},
       {".01", "10.", "110e-2", "-0", "'nan'", "'+1.1'", "1.1000000000000000000000001", "0010"}},
      {"real",
       Kind::Float32,
       {"0.1", "0.5", "'-0'", "0", "16777216", "-2.5", "1e-45", "'NaN'", "'inf'", "'-Infinity'"},
       {"'0.1'", "16777217", "'16777217'", "0.10000000149011612", "1"}},
      {"double precision",
       Kind::Float64,
       {"0.1", "0.5", "'-0'", "1", "9007199254740992", "5e-324", "'NaN'", "'-inf'"},
       {"'0.1'", "0", "1.0000000000000002", "9007199254740993", "'+Infinity'", "1e308"}},
      {"boolean", Kind::Boolean, {"true", "false"}, {"'t'", "' YES'", "'of'", "'0'", "'on'", "FALSE"}},
      {"text collate \"C\"",
       Kind::Text,
       {"''", "'a'", "'a '", "'A'", "'é'", "'it''s'", "'z\\'", "'aéa'", "'a%'", "'_a'", "'東a京'", "'abab'"},
       {"'b'"}},
      {"char(4) collate \"C\"",
       Kind::PaddedText,
       {"''", "'a'", "'a  '", "' a'", "'a\t'", "'ab'"},
       {"'a        '", "'abcde'"}},
      {"bytea",
       Kind::Bytes,
       {"''", "'\\x00'", "'\\x00FF'", "'a'", "'\\xa0'", "'\\\\'", "'a%é'"},
       {"'\\x61'", "'\\x'", "'é'", "'\\000\\377'", "'\\134'", "'\\x 00 ff '"}},
      {"date",
       Kind::Date,
       {"'2030-01-31'", "'2028-02-29'", "'0753-04-21 BC'", "'0001-12-31 bc'", "'0001-01-01'", "'31000-06-01'",
        "'infinity'", "'-infinity'", "'5874897-12-31'"},
       {"'2030-2-1'", "'0001-02-29 BC'", "'Infinity'"}},
      {"time", Kind::Time, {"'00:00'", "'24:00'", "'09:30:00.5'", "'09:30:00.000005'"}, {"'9:30'", "'09:30:00.500'"}},
      {"timestamp",
       Kind::Timestamp,
       {"'2030-01-31'", "'2030-01-31 00:00:00.000001'", "'2030-02-01T00:00'", "'0753-04-21 12:00 BC'", "'infinity'"},
       {"'2030-01-31 24:00'", "'-infinity'", "'294276-12-31 23:59:59'"}},
      {"timestamptz",
       Kind::UtcTimestamp,
       {"'2030-01-01 00:00+00'", "'2029-12-31 23:30:00Z'", "'0001-12-31 23:00+00 BC'", "'2028-03-01 01:00+02'",
        "'-infinity'"},
       {"'2030-01-01T05:30:00+05:30'", "'2029-12-31 16:00-0800'", "'2030-01-01 00:30 +01'", "'0001-01-01 01:00+02'",
        "'2028-02-29 23:00 UTC'"}},
      {"uuid",
       Kind::Uuid,
       {"'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "'00000000000000000000000000000009'"},
       {"'{A0EEBC999C0B4EF8BB6D6BB9BD380A11}'", "'a0ee-bc99-9c0b-4ef8-bb6d-6bb9-bd38-0a12'"}},
      {"public.phase", Kind::Enum, {"'solid'", "'liquid'", "'gas'"}, {"'gas'"}},
      {"oid", Kind::Integer, {"0", "7", "2147483648", "4294967295"}, {"-1", "'-1'", "-2147483648", "-7", "'7'"}},
      {"integer", Kind::Integer, {"0", "7", "-1", "-7", "-2147483648", "100"}, {"3", "-3", "2.5"}}};
  return all;
}

// Sample N is in the columns aN and bN.
Table sample_table() {
  Table table = sketch_table(1, "t", {{"id", Kind::Integer}});
  for (size_t i = 0; i < 2 * samples().size(); ++i) {
    const Sample& sample = samples()[i / 2];
    table.columns.push_back({.id = static_cast<ColumnId>(i + 2),
                             .name = (i % 2 == 0 ? "a" : "b") + std::to_string(i / 2),
                             .type = sample.type,
                             .kind = sample.kind,
                             .details = details_of_postgres_type(sample.type, sample.kind)});
    if (sample.kind == Kind::Enum) table.columns.back().labels = {"solid", "liquid", "gas"};
  }
  return table;
}

TableViewPtr view_where(const Table& table, const std::string& where) {
  Catalog catalog;
  define(catalog, {table});
  return project(catalog, {}, {.table_rules = {{"public.t", {.where = where}}}}).tables.at(1);
}

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  size_t below(size_t count) { return random_() % count; }
  std::string pick(const std::vector<std::string>& choices) { return choices[below(choices.size())]; }
  std::string value(const Sample& sample) { return below(8) == 0 ? "NULL" : pick(sample.values); }

  std::string condition(int depth) {
    if (depth == 0 || below(3) == 0) return test();
    const std::string left = condition(depth - 1);
    if (below(4) == 0) return below(2) == 0 ? "NOT " + left : "not(" + left + ")";
    const std::string both = left + pick({" AND ", " or "}) + condition(depth - 1);
    return below(2) == 0 ? both : "(" + both + ")";
  }

 private:
  std::string column(size_t sample) { return pick({"a", "A", "b"}) + std::to_string(sample); }

  std::string operand(size_t sample) {
    if (below(6) == 0) return column(sample);
    return below(2) == 0 ? value(samples()[sample]) : pick(samples()[sample].literals);
  }

  std::string remainder() {
    return column(below(2) == 0 ? 0 : 15) + " % " + pick({"2", "3", "-3", "10", "1", "-1", "4294967296"});
  }

  std::string remainder_test(const std::string& relation) {
    const std::string other =
        below(3) == 0 ? remainder() : pick({"0", "1", "-1", "-2", "'1'", "0.5", "NULL", "a3", "b1"});
    return remainder() + pick({relation + other, " IN (0, " + other + ")", " NOT BETWEEN -1 AND " + other,
                               " IS DISTINCT FROM " + other, " IS NULL"});
  }

  // The samples 5, 6 and 7 are text, char(4) and bytea. PostgreSQL takes an ESCAPE for bytea only with a cast.
  std::string like_test() {
    const size_t sample = 5 + below(3);
    const std::string backslash = sample == 7 ? "\\\\" : "\\";
    const std::string escape = sample == 7 ? backslash : pick({backslash, backslash, "#", "", "%", "é"});
    std::string pattern;
    for (size_t left = below(5); left > 0; --left) {
      const std::string next = pick({"%", "%", "%", "_", "_", "_", "a", "a", "b", " ", "é", "京", backslash});
      pattern += next == escape || below(8) == 0 ? escape + next : next;
    }
    const bool names_escape = sample != 7 && (escape != backslash || below(2) == 0);
    return column(sample) + pick({" LIKE ", " not like "}) + (below(30) == 0 ? "NULL" : "'" + pattern + "'") +
           (names_escape ? " ESCAPE " + (below(30) == 0 ? "NULL" : "'" + escape + "'") : "");
  }

  std::string test() {
    const size_t sample = below(samples().size());
    const std::string relation = pick({" = ", " = ", " <> ", " != ", " < ", " <= ", " > ", " >= "});
    switch (below(20)) {
      case 0:
        return column(sample) + pick({" IS NULL", " is not null"});
      case 1:
        return pick({"a4", "\"b4\"", "true", "NULL", "1 < 1.5", "'a' = 'b'", "NULL IS NULL", "1 IN (a0, b1, NULL)"});
      case 2: {
        const std::vector<std::pair<size_t, size_t>> mixes = {{0, 1},  {0, 2},  {3, 0},   {2, 3},
                                                              {8, 10}, {10, 8}, {14, 15}, {15, 14}};
        const auto mix = mixes[below(mixes.size())];
        return column(mix.first) + relation + column(mix.second);
      }
      case 3:
      case 4:
      case 5: {
        std::vector<std::string> items(1 + below(4));
        for (std::string& item : items) item = operand(sample);
        return column(sample) + pick({" IN (", " NOT IN ("}) + join(items, ", ") + ")";
      }
      case 6:
        return operand(sample) + relation + column(sample);
      case 7:
      case 8:
        return column(sample) + pick({" ", " NOT "}) + pick({"BETWEEN ", "between symmetric ", "BETWEEN ASYMMETRIC "}) +
               operand(sample) + " AND " + operand(sample);
      case 9:
        return column(sample) + pick({" IS DISTINCT FROM ", " is not distinct from "}) + operand(sample);
      case 10:
        return operand(sample) + pick({" IS DISTINCT FROM ", " is not distinct from "}) + column(sample);
      case 11:
      case 12:
        return remainder_test(relation);
      case 13:
      case 14:
      case 15:
        return like_test();
      default:
        return column(sample) + relation + operand(sample);
    }
  }

  std::mt19937 random_;
};

void fill(pg::Connection& connection, const Table& table, Dice& dice) {
  std::vector<std::string> columns = {"id int"};
  for (size_t i = 1; i < table.columns.size(); ++i)
    columns.push_back(table.columns[i].name + ' ' + table.columns[i].type);
  std::string sql = "CREATE TYPE public.phase AS ENUM ('solid', 'liquid', 'gas'); CREATE TABLE public.t (" +
                    join(columns, ",") + ");";
  for (int id = 0; id < 80; ++id) {
    sql += "INSERT INTO public.t VALUES (" + std::to_string(id);
    for (size_t i = 0; i < 2 * samples().size(); ++i) sql += ',' + dice.value(samples()[i / 2]);
    sql += ");";
  }
  connection.execute(sql);
}

TEST_CASE("filters choose the rows that PostgreSQL chooses") {
  const unsigned seed = GENERATE(1U, 2U);
  Dice dice(seed);
  pg::Connection connection(PostgresServer::shared().create_database().url());
  const Table table = sample_table();
  fill(connection, table, dice);

  std::vector<std::string> conditions;
  std::vector<TableViewPtr> views;
  std::vector<const Filter*> filters;
  for (int i = 0; i < 3000; ++i) {
    conditions.push_back(dice.condition(i % 4));
    views.push_back(view_where(table, conditions.back()));
    CAPTURE(seed, conditions.back());
    REQUIRE(views.back()->problem == "");
    filters.push_back(views.back()->filter.get());
  }

  FilterSet set(filters);
  std::vector<std::vector<std::string>> chosen(filters.size());
  const pg::Result rows = connection.execute("SELECT * FROM public.t ORDER BY id");
  for (int row = 0; row < rows.rows(); ++row) {
    std::vector<Cell> cells;
    for (int i = 0; i < rows.columns(); ++i)
      cells.push_back(rows.is_null(row, i) ? Cell::null() : Cell::value(rows.text(row, i)));
    std::vector<uint32_t> passed;
    set.select(cells, passed);
    for (const uint32_t index : passed) chosen[index].push_back(rows.string(row, 0));
  }
  for (size_t i = 0; i < conditions.size(); ++i) {
    CAPTURE(seed, conditions[i]);
    REQUIRE(join(chosen[i], ",") ==
            connection.execute("SELECT string_agg(id::text, ',' ORDER BY id) FROM public.t WHERE " + conditions[i])
                .string());
  }
}

TEST_CASE("filters on a remainder are found by hash") {
  const Table table = sketch_table(1, "t", {{"id", Kind::Integer}});
  std::vector<TableViewPtr> views{view_where(table, "id IS NOT DISTINCT FROM 7"), view_where(table, "id % 1000 = 7")};
  for (int shard = 0; shard < 100; ++shard) views.push_back(view_where(table, "id % 100 = " + std::to_string(shard)));
  std::vector<const Filter*> filters;
  filters.reserve(views.size());
  for (const TableViewPtr& view : views) filters.push_back(view->filter.get());
  FilterSet set(filters);
  std::vector<uint32_t> passed;
  set.select(cells_of({"1207"}), passed);
  CHECK(passed == std::vector<uint32_t>{9});
  set.select(cells_of({"-1207"}), passed);
  CHECK(passed.empty());
  CHECK(set.tests() == 1);
}

// A matcher that tried each % in every place would never end.
TEST_CASE("a pattern with many wildcards is matched without backtracking") {
  const LikePattern pattern(join(std::vector<std::string>(200, "%a_"), "") + "%b%", "", false);
  CHECK_FALSE(pattern.matches(std::string(100'000, 'a')));
  CHECK(pattern.matches(std::string(100'000, 'a') + "b"));
}

TEST_CASE("a syntax error says where it is") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"", "at the end"},
      {"a = ", "at the end"},
      {"é = = 1", "at character 5"},
      {"a ILIKE 'x'", "at character 3 of the condition, near `ILIKE 'x'`: this kind of pattern is not supported"},
      {"a LIKE b", "single quotes"},
      {"a BETWEEN 1 OR 2", "expected AND"},
      {"a IS DISTINCT 1", "DISTINCT FROM"},
      {"a % 0 = 1", "not 0"},
      {"a % b = 1", "whole number"},
      {"a % 1.5 = 1", "whole number"},
      {"a % 4 % 2 = 1", "column on its left"},
      {"a + 1 = 2", "not supported"},
      {"a::text = '1'", "cast is not supported"},
      {"a > date '2030-01-01'", "cast is not supported"},
      {"lower(a) = 'x'", "function is not supported"},
      {"a > now()", "function is not supported"},
      {"a > current_date", "function is not supported"},
      {"a = ANY ('{1}')", "use IN"},
      {"a IN (SELECT id FROM sale)", "`follow = "},
      {"a = (select max(id) FROM sale)", "`follow = "},
      {"a = ANY (SELECT id FROM sale)", "`follow = "},
      {"NOT EXISTS (SELECT FROM sale)", "`follow = "},
      {"sale.store = 1", "`follow`"},
      {"a = 'x", "never closed"},
      {"\"\" = 1", "cannot be empty"},
      {"a IN ()", "character 7"},
      {"a IN (1, 2", "comma"},
      {"a IS TRUE", "expected NULL"},
      {"a NOT NULL", "expected IN"},
      {"(a = 1", "expected )"},
      {"a = 1 = 2", "character 7"},
      {"a = (b = 1)", "character 5"},
      {"a = 1x", "decimal number"},
      {"a = --1", "decimal number"},
      {"a = 1; DROP", "character 6"},
      {"user = 'x'", "in quotes"},
      {"a = 1 AND OR", "character 11"},
      {"a \x1b", "\\x1b"},
  }));
  CAPTURE(text);
  CHECK_THROWS_AS(check_where(text), UsageError);
  CHECK_THROWS_WITH(check_where(text), Contains(message));
}

TEST_CASE("a condition's size and depth are limited") {
  const auto nested = [](size_t depth) { return std::string(depth, '(') + "a" + std::string(depth, ')'); };
  CHECK_NOTHROW(check_where(nested(kMaxWhereDepth)));
  CHECK_THROWS_WITH(check_where(nested(kMaxWhereDepth + 1)), Contains("deep"));
  CHECK_THROWS_WITH(check_where(join(std::vector<std::string>(5000, "NOT"), " ") + " a"), Contains("deep"));
  CHECK_THROWS_WITH(check_where("a" + std::string(kMaxWhereBytes, ' ')), Contains("limit"));
  CHECK(view_where(sample_table(), join(std::vector<std::string>(5000, "a0 = 1"), " OR "))->problem.empty());
}

TEST_CASE("what cannot be evaluated exactly is a problem") {
  Table sample = sample_table();
  sample.columns.push_back({.id = 101, .name = "word", .kind = Kind::Text, .order = TextOrder::Collated});
  sample.columns.push_back({.id = 102, .name = "mail", .kind = Kind::Text, .order = TextOrder::Opaque});
  sample.columns.push_back({.id = 103, .name = "span", .type = "public.span", .details = {.may_be_composite = true}});
  sample.columns.push_back({.id = 104, .name = "tags", .type = "text[]", .details = {.is_array = true}});
  sample.columns.push_back({.id = 106, .name = "code", .kind = Kind::Text, .details = {.max_bytes = 2}});
  sample.columns.push_back({.id = 105, .name = "area", .kind = Kind::Integer, .sent = false});
  REQUIRE(view_where(sample, "word = 'a' AND word LIKE 'a%' AND code LIKE 'a%%%' AND mail IS NULL AND tags IS NOT NULL")
              ->problem.empty());

  const auto [where, message] = GENERATE(table<std::string, std::string>({
      {"word < 'a'", "collation"},
      {"mail = 'a'", "different texts as equal"},
      {"tags = '{}'", "cannot be compared"},
      {"span IS NULL", "composite"},
      {"code = 'abc'", "fits the type"},
      {"area = 1", "generated"},
      {"\"A0\" = 1", "no column \"A0\""},
      {"a0", "not a boolean"},
      {"a0 = '1.5'", "does not suit"},
      {"a2 = '1e39'", "range"},
      {"a5 = 1", "single quotes"},
      {"a7 = '\\400'", "\\x00ff"},
      {"a7 = 'a\\'", "\\x00ff"},
      {"a7 = '\\x0 0'", "\\x00ff"},
      {"word BETWEEN 'a' AND 'b'", "collation"},
      {"mail LIKE 'a%'", "different texts as equal"},
      {"mail IS DISTINCT FROM 'a'", "different texts as equal"},
      {"a13 LIKE 'g%'", "text or bytea"},
      {"'a' LIKE 'a'", "column on its left"},
      {"a5 LIKE 'a\\'", "ends with its escape"},
      {"a5 LIKE 'a' ESCAPE 'ab'", "one character"},
      {"a1 % 2 = 0", "smallint, integer or bigint"},
      {"a14 % 2 = 0", "smallint, integer or bigint"},
      {"a0 % 2", "not a boolean"},
      {"a8 = '2030-02-29'", "2030-01-31"},
      {"a8 = '01/02/2030'", "2030-01-31"},
      {"a8 = 'today'", "2030-01-31"},
      {"a10 = '2030-01-01 00:00+02'", "no offset"},
      {"a11 > '2030-01-01 00:00'", "with an offset"},
      {"a11 > '2030-01-01'", "with an offset"},
      {"a13 = 'plasma'", "solid, liquid, gas"},
      {"a8 = a11", "one type"},
      {"a5 = a6", "one type"},
      {"'a' < 'b'", "name a column"},
      {"a0 =", "at the end"},
  }));
  const TableViewPtr view = view_where(sample, where);
  CAPTURE(where);
  CHECK_THAT(view->problem, Contains(message) && Contains("public.t") && Contains("fanlog activate"));
  CHECK_FALSE(view->flows());
}

TEST_CASE("a filter's identity changes with the rows that it could choose") {
  const Table table = sample_table();
  const auto identity = [&](const std::string& where) { return view_where(table, where)->filter_identity; };
  CHECK(identity("a0 IN (1, 2)") == identity("A0 in (2.0,'1')"));
  CHECK(identity("a0 = 1") != identity("a0 = 2"));
  CHECK(identity("a0 = 1") != identity("b0 = 1"));
  CHECK(identity("a0 < 1") != identity("a0 <= 1"));
  CHECK(identity("a0 NOT IN (1, 2)") != identity("a0 NOT IN (1, 2, NULL)"));

  CHECK(identity("a0 % 2 = 1") != identity("a0 = 1"));
  CHECK(identity("a0 % 2 = 1") != identity("a0 % 3 = 1"));
  CHECK(identity("a5 LIKE 'a#%' ESCAPE '#'") == identity("a5 LIKE 'a\\%'"));
  CHECK(identity("a5 LIKE 'a%'") != identity("a5 LIKE 'a\\%'"));

  Table changed = table;
  changed.columns[1].former_names = {"a0"};
  changed.columns[1].name = "renamed";
  CHECK(view_where(changed, "a0 = 1")->filter_identity == identity("a0 = 1"));
  changed.columns[1].kind = Kind::Decimal;
  CHECK(view_where(changed, "a0 = 1")->filter_identity != identity("a0 = 1"));
  changed.columns[28].labels.emplace_back("plasma");
  CHECK(view_where(changed, "b13 = 'gas'")->filter_identity == identity("b13 = 'gas'"));
  changed.columns[28].labels = {"gas", "liquid", "solid"};
  CHECK(view_where(changed, "b13 = 'gas'")->filter_identity != identity("b13 = 'gas'"));
}

}  // namespace
}  // namespace fanlog::test
