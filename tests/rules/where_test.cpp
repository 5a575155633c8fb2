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
       {"0", "1", "-1", "10", "16777217", "9007199254740993", "-9223372036854775807"},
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
      {"text collate \"C\"", Kind::Text, {"''", "'a'", "'a '", "'A'", "'é'", "'it''s'", "'z\\'"}, {"'b'"}},
      {"char(4) collate \"C\"",
       Kind::PaddedText,
       {"''", "'a'", "'a  '", "' a'", "'a\t'", "'ab'"},
       {"'a        '", "'abcde'"}},
      {"bytea", Kind::Bytes, {"''", "'\\x00'", "'\\x00FF'", "'a'", "'\\xa0'"}, {"'\\x61'", "'\\x'", "'é'"}},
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
      {"public.phase", Kind::Enum, {"'solid'", "'liquid'", "'gas'"}, {"'gas'"}}};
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
                             .kind = sample.kind});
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

  std::string test() {
    const size_t sample = below(samples().size());
    const std::string relation = pick({" = ", " = ", " <> ", " != ", " < ", " <= ", " > ", " >= "});
    switch (below(12)) {
      case 0:
        return column(sample) + pick({" IS NULL", " is not null"});
      case 1:
        return pick({"a4", "\"b4\"", "true", "NULL", "1 < 1.5", "'a' = 'b'", "NULL IS NULL", "1 IN (a0, b1, NULL)"});
      case 2: {
        const std::vector<std::pair<size_t, size_t>> mixes = {{0, 1}, {0, 2}, {3, 0}, {2, 3}, {8, 10}, {10, 8}};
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
  for (int i = 0; i < 2000; ++i) {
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

TEST_CASE("a syntax error says where it is") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"", "at the end"},
      {"a = ", "at the end"},
      {"é = = 1", "at character 5"},
      {"a LIKE 'x'", "at character 3 of the condition, near `LIKE 'x'`"},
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
  REQUIRE(view_where(sample, "word = 'a' AND mail IS NULL AND tags IS NOT NULL")->problem.empty());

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
      {"a7 = '\\001'", "\\x00ff"},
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

  Table changed = table;
  changed.columns[1].former_names = {"a0"};
  changed.columns[1].name = "renamed";
  CHECK(view_where(changed, "a0 = 1")->filter_identity == identity("a0 = 1"));
  changed.columns[1].kind = Kind::Decimal;
  CHECK(view_where(changed, "a0 = 1")->filter_identity != identity("a0 = 1"));
  changed.columns.back().labels.emplace_back("plasma");
  CHECK(view_where(changed, "b13 = 'gas'")->filter_identity == identity("b13 = 'gas'"));
  changed.columns.back().labels = {"gas", "liquid", "solid"};
  CHECK(view_where(changed, "b13 = 'gas'")->filter_identity != identity("b13 = 'gas'"));
}

}  // namespace
}  // namespace fanlog::test
