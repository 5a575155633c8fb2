// A PostgreSQL target that is given only neutral definitions, as from a source of another kind.

#include <catch2/catch.hpp>

#include "sink/postgres/postgres_target.h"
#include "sink/target/stored_rows.h"
#include "sink/target/table_loader.h"
#include "tests/batch/row_model.h"
#include "tests/harness/postgres_server.h"

namespace fanlog::test {
namespace {

using Catch::Contains;
using Rows = std::vector<Cells>;
using TableIds = std::set<TableId>;

Column neutral_column(uint32_t id, const std::string& name, ValueKind kind, TypeDetails details = {}) {
  return {.id = ColumnId(id), .name = name, .type = "SOME FOREIGN TYPE(1)", .kind = kind, .details = details};
}

// Its columns are `id`, which is the key, and the text `note`.
Table neutral_table(uint64_t id = 1, const std::string& name = "t", const std::string& schema = "shop") {
  return {.id = TableId(id),
          .name = {schema, name},
          .columns = {neutral_column(1, "id", ValueKind::Integer, {.bits = 32}),
                      neutral_column(2, "note", ValueKind::Text, {.length = 5})},
          .key = {ColumnId(1)}};
}

class NeutralRig {
 public:
  // Makes these the source's tables, and returns those for which the target asks for a load.
  TableIds define(const std::vector<Table>& tables, const ShapeContext& context = {}) {
    CatalogChange change{.whole = true};
    for (const Table& table : tables) {
      change.defined.push_back({.key = fmt::format("my.table/{}", table.id),
                                .native = "CREATE TABLE, in no JSON",
                                .table = table,
                                .dialect = {SourceKind{99}, "shop"}});
    }
    Catalog catalog = shape_.catalog;
    catalog.apply(catalog.refine(std::move(change)));
    shape_ = project(catalog, {}, rules);
    return reshape(context);
  }

  Drift apply(const Script& script, uint64_t table = 1) {
    Drift drift;
    transaction([&](Target& target) { drift = target.stored_rows()->apply(view(table), script.changes()); });
    return drift;
  }

  // Each step of the load has a target that was opened anew, as after a restart.
  void load(const Rows& rows, const Script& meanwhile = {}, uint64_t table = 1) {
    Script bytes;
    std::vector<Row> packed;
    for (const Cells& row : rows) packed.push_back(bytes.pack(row));
    const auto step = [&](const std::function<void(TableLoader&)>& work) {
      close();
      transaction([&](Target& target) { work(target.loader()); });
    };
    step([&](TableLoader& loader) { loader.begin_load(view(table)); });
    step([&](TableLoader& loader) { loader.load_rows(view(table), packed); });
    step([&](TableLoader& loader) { loader.end_rows(view(table)); });
    if (!meanwhile.changes().empty()) apply(meanwhile, table);
    step([&](TableLoader& loader) { loader.finish_load(view(table)); });
    REQUIRE(reshape({}).empty());
  }

  // Returns what an audit reads, sorted.
  Rows scan(uint64_t table = 1) {
    Rows rows;
    target().stored_rows()->open_scan(view(table), [] { return false; })->run([&](const std::vector<Cell>& cells) {
      Cells& row = rows.emplace_back();
      for (const Cell cell : cells) row.push_back(cell.is_null() ? kNull : std::string(cell.bytes));
    });
    std::sort(rows.begin(), rows.end());
    return rows;
  }

  std::string columns(const std::string& table = "public.t") const {
    return database.sql(fmt::format(R"(
        select string_agg(attname || ' ' || format_type(atttypid, atttypmod) || repeat(' not null', attnotnull::int)
                          || repeat(' default', atthasdef::int), ', ' order by attnum)
        from pg_attribute where attrelid = '{}'::regclass and attnum > 0 and not attisdropped)",
                                    table));
  }

  // Lists the names of the tables (r) or the indexes (i).
  std::string relations(char kind) const {
    return database.sql(fmt::format(R"(
        select string_agg(name, ' ' order by name collate "C") from pg_class, concat(relnamespace::regnamespace, '.', relname) name
        where relkind = '{}' and oid >= 16384 and relnamespace::regnamespace::text not in ('fanlog', 'pg_toast'))",
                                    kind));
  }

  Target& target() {
    if (!target_) target_ = open_postgres_target({.url = database.url(), .sink = "copy"});
    return *target_;
  }
  void close() { target_.reset(); }
  const TableView& view(uint64_t table) const { return *shape_.tables.at(TableId(table)); }

  Database database = PostgresServer::shared().create_database();
  Rules rules;

 private:
  TableIds reshape(const ShapeContext& context) {
    TableIds to_load;
    transaction([&](Target& target) { to_load = target.reshape(shape_, context); });
    CHECK(target().warnings() == std::vector<std::string>{});
    return to_load;
  }

  void transaction(const std::function<void(Target&)>& work) {
    try {
      target().begin();
      work(target());
      target().commit();
    } catch (const Error&) {
      close();
      throw;
    }
  }

  Shape shape_;
  std::unique_ptr<Target> target_;
};

struct TypeSample {
  ValueKind kind;
  TypeDetails details;
  std::string declared;
  Cells values;
};

std::vector<TypeSample> type_samples() {
  using enum ValueKind;
  return {
      {Boolean, {}, "boolean", {"t", "f"}},
      {Integer, {.bits = 8, .is_unsigned = true}, "smallint", {"255", "0"}},
      {Integer, {.bits = 16}, "smallint", {"-32768", "32767"}},
      {Integer, {.bits = 16, .is_unsigned = true}, "integer", {"65535"}},
      {Integer, {.bits = 32}, "integer", {"-2147483648"}},
      {Integer, {.bits = 32, .is_unsigned = true}, "bigint", {"4294967295"}},
      {Integer, {}, "bigint", {"-9223372036854775808", "9223372036854775807"}},
      {Float32, {}, "real", {"0.1", "-0", "3.4028235e+38", "NaN"}},
      {Float64, {}, "double precision", {"0.30000000000000004", "1e+300", "-Infinity"}},
      {Decimal,
       {.bits = 64, .is_unsigned = true, .precision = 20, .scale = 0},
       "numeric(20,0)",
       {"18446744073709551615"}},
      {Decimal, {.precision = 6, .scale = 2}, "numeric(6,2)", {"1.10", "-9999.99", "0.00"}},
      {Decimal, {.precision = 3, .scale = -2}, "numeric", {"12300"}},
      {Decimal, {}, "numeric", {"1.10", "1.1", "NaN"}},
      {Text, {.length = 3}, "character varying(3)", {"é😀 ", ""}},
      {Text, {.max_bytes = 65535}, "text", {"it's \"a\\b\"\t{,}\n", "NULL"}},
      {Text, {.length = 16777215}, "text", {"long"}},
      {PaddedText, {.length = 4}, "character(4)", {"ab  ", "    "}},
      {PaddedText, {}, "bpchar", {"ab ", "ab"}},
      {Bytes, {.max_bytes = 2}, "bytea", {"\\x00ff", "\\x"}},
      {Date, {.has_extended_values = true}, "date", {"2030-01-31", "0753-04-21 BC", "infinity"}},
      {Time, {}, "time without time zone", {"09:30:00.000001", "24:00:00"}},
      {Time, {.scale = 0}, "time(0) without time zone", {"09:30:00"}},
      {Time,
       {.scale = 3, .has_extended_values = true},
       "interval(3)",
       {"-838:59:59", "100:00:00.5", "00:00:00", "-00:00:00.001"}},
      {Timestamp, {.scale = 6}, "timestamp(6) without time zone", {"9999-12-31 23:59:59.999999"}},
      {Timestamp, {.scale = 7}, "text", {"2030-01-31 09:30:00.1234567"}},
      {UtcTimestamp, {}, "timestamp with time zone", {"2030-01-31 09:30:00.5+00", "0001-02-03 04:05:06.7+00 BC"}},
      {Uuid, {}, "uuid", {"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}},
      {Json, {}, "json", {R"({"bb": 1.0, "a":[1e2]})", "null"}},
      {Enum, {}, "text", {"solid", ""}},
      {Other, {}, "text", {"POINT(1 2)"}},
      {Other, {.bits = 32, .is_array = true, .element = Integer}, "integer[]", {"{1,NULL,3}", "{{1},{2}}", "{}"}},
      {Other, {.length = 3, .is_array = true, .element = Text}, "character varying(3)[]", {R"({"a b","",c})"}},
      {Other, {.is_array = true, .may_be_composite = true}, "text", {R"x({"(1,a)"})x"}},
      {ValueKind{200}, {}, "text", {"of a later version"}},
  };
}

// A column for each sample, after the key.
Table table_of_all_types() {
  Table table = neutral_table();
  table.columns.pop_back();
  for (const TypeSample& sample : type_samples()) {
    const auto id = static_cast<uint32_t>(table.columns.size() + 1);
    table.columns.push_back(neutral_column(id, fmt::format("c{}", id), sample.kind, sample.details));
  }
  return table;
}

// The rows go through each sample's values and NULL in turn, beginning `shift` values further on.
Rows rows_of_all_types(size_t count, size_t shift = 0) {
  const std::vector<TypeSample> samples = type_samples();
  Rows rows;
  for (size_t id = 0; id < count; ++id) {
    Cells& row = rows.emplace_back(Cells{std::to_string(id)});
    for (const TypeSample& sample : samples) {
      const size_t turn = (id + shift) % (sample.values.size() + 1);
      row.push_back(turn < sample.values.size() ? sample.values[turn] : kNull);
    }
  }
  std::sort(rows.begin(), rows.end());
  return rows;
}

TEST_CASE_METHOD(NeutralRig, "every neutral type is loaded, changed and read back as its text") {
  // The target has other ways for a few changes, for many, and for a table without a key.
  const size_t count = GENERATE(5, 300);
  const bool has_key = GENERATE(true, false);
  CAPTURE(count, has_key);
  Table table = table_of_all_types();
  if (!has_key) table.key.clear();
  REQUIRE(define({table}, {.loading = {table.id}}).empty());
  const Rows first = rows_of_all_types(count);
  load(first);
  CHECK(scan() == first);

  std::string declared = has_key ? "id integer not null" : "id integer";
  size_t number = 1;
  for (const TypeSample& sample : type_samples()) declared += fmt::format(", c{} {}", ++number, sample.declared);
  CHECK(columns() == declared);

  const Rows second = rows_of_all_types(count, 1);
  Script updates;
  Script deletes;
  Script inserts;
  for (size_t row = 0; row < count; ++row) {
    has_key ? updates.update(second[row]) : updates.update(first[row], second[row]);
    deletes.remove(second[row]);
    inserts.insert(first[row]);
  }
  apply(updates);
  CHECK(scan() == second);
  apply(deletes);
  CHECK(scan().empty());
  apply(inserts);
  CHECK(scan() == first);

  define({table}, {.loading = {table.id}});
  load(second);
  CHECK(scan() == second);
}

TEST_CASE_METHOD(NeutralRig, "old rows get the missing value of a new neutral column of any type") {
  Table table = table_of_all_types();
  Table narrow = table;
  narrow.columns.resize(1);
  define({narrow});
  apply(Script().insert({"0"}));
  const Rows expected = rows_of_all_types(1);
  for (size_t column = 1; column < table.columns.size(); ++column) {
    table.columns[column].missing_value = expected[0][column];
    table.columns[column].not_null = true;
  }
  CHECK(define({table}).empty());
  CHECK(scan() == expected);
  CHECK_THAT(columns(), Contains("c2 boolean not null, ") && !Contains("default"));
}

TEST_CASE_METHOD(NeutralRig, "a value that PostgreSQL cannot hold is refused, and not changed") {
  const size_t count = GENERATE(1, 20, 300);
  const bool has_key = GENERATE(true, false);
  const auto [kind, value] = GENERATE(std::pair(ValueKind::Text, std::string("a\0b", 3)),
                                      std::pair(ValueKind::Date, std::string("0000-00-00")),
                                      std::pair(ValueKind::Date, std::string("2030-02-31")),
                                      std::pair(ValueKind::Timestamp, std::string("2030-00-01 00:00:00")));
  CAPTURE(count, has_key, value);
  Table table = neutral_table();
  table.columns[1] = neutral_column(2, "odd", kind, {.has_extended_values = true});
  if (!has_key) table.key.clear();
  define({table});
  Script odd_inserts;
  Script inserts;
  Script odd_updates;
  for (size_t row = 0; row < count; ++row) {
    const std::string id = std::to_string(row);
    odd_inserts.insert({id, value});
    inserts.insert({id, kNull});
    odd_updates.update({id, kNull}, {id, value});
  }
  CHECK_THROWS_WITH(apply(odd_inserts), Contains("shop.t"));
  apply(inserts);
  CHECK_THROWS_WITH(apply(odd_updates), Contains("shop.t"));
  table.columns.push_back(neutral_column(3, "added", kind, {.has_extended_values = true}));
  table.columns.back().missing_value = value;
  // The load that this asks for halts at the first row that still has the value.
  CHECK(define({table}) == TableIds{table.id});
  CHECK(database.sql("select count(*), count(odd) from t") == fmt::format("{}|0", count));
}

TEST_CASE_METHOD(NeutralRig, "neutral columns are added, renamed, widened and dropped in place") {
  Table table = neutral_table();
  table.columns.push_back(neutral_column(3, "other", ValueKind::Text));
  table.indexes = {{"by_note", {ColumnId(2)}}};
  define({table});
  apply(Script().insert({"1", "n", "o"}));
  const std::string index = database.sql("select 't_by_note_1'::regclass::oid");
  if (GENERATE(false, true)) close();

  std::swap(table.columns[1].name, table.columns[2].name);
  table.columns.insert(table.columns.begin(), neutral_column(4, "first", ValueKind::Date));
  CHECK(define({table}).empty());
  CHECK(database.sql("select other, note from t") == "n|o");
  CHECK(database.sql("select 't_by_note_1'::regclass::oid") == index);

  table.columns[1].details.bits = 64;
  table.columns[2].details.length = 9;
  table.columns[2].not_null = true;
  table.columns.pop_back();
  table.columns.push_back(neutral_column(5, "note", ValueKind::Boolean));
  CHECK(define({table}).empty());
  CHECK(columns() == "id bigint not null, other character varying(9) not null, first date, note boolean");
  apply(Script().insert({"2030-01-31", "5000000000", "123456789", "t"}));
  CHECK(scan() == Rows{{"2030-01-31", "5000000000", "123456789", "t"}, {kNull, "1", "n", kNull}});
}

TEST_CASE_METHOD(NeutralRig, "a neutral column whose values get another text is loaded again") {
  Table table = neutral_table();
  table.columns.push_back(neutral_column(3, "computed", ValueKind::Text));
  table.columns.back().sent = false;
  table.indexes = {{"by_note", {ColumnId(2)}, true}, {"by_computed", {ColumnId(3)}}};
  define({table});
  CHECK(columns() == "id integer not null, note character varying(5)");
  CHECK(relations('i') == "public.t_by_note_1 public.t_pkey");
  CHECK_FALSE(target().stored_rows()->open_scan(view(1), [] { return false; })->add_generated({"computed"}));
  apply(Script().insert({"1", "old"}));
  close();

  Cells row = {"1", "new"};
  SECTION("a label is renamed") { table.columns[1].text_form = "2"; }
  SECTION("it gets another kind") {
    table.columns[1] = neutral_column(2, "note", ValueKind::Date);
    table.columns[1].not_null = true;
    row[1] = "2030-01-31";
  }
  SECTION("the key gets another kind") {
    table.columns[0] = neutral_column(1, "id", ValueKind::Uuid);
    row[0] = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
  }
  SECTION("it is no longer generated") {
    table.columns[2].sent = true;
    row.push_back("sent");
  }
  REQUIRE(define({table}) == TableIds{table.id});
  load({row});
  CHECK(scan() == Rows{row});
  CHECK_THAT(relations('i'), Contains("public.t_by_note_1 public.t_pkey"));
}

TEST_CASE_METHOD(NeutralRig, "neutral keys and indexes wait for the load, and follow the source") {
  Table table = neutral_table();
  table.indexes = {{"PRIMARY", table.key, true}, {"u", {ColumnId(2)}, true}, {"again", {ColumnId(2)}, true}};
  const auto indexes = [&] {
    return database.sql("select indexdef from pg_indexes where tablename = 't' order by indexname");
  };
  define({table}, {.loading = {table.id}});
  CHECK(indexes().empty());
  load({{"1", "same"}, {"2", "same"}}, Script().update({"2", "other"}).remove({"3", kSame}));
  CHECK(indexes() ==
        "CREATE UNIQUE INDEX t_pkey ON public.t USING btree (id)\n"
        "CREATE UNIQUE INDEX t_u_1 ON public.t USING btree (note)");

  table.key = {ColumnId(2), ColumnId(1)};
  table.indexes = {{"u", {ColumnId(1)}}};
  CHECK(define({table}).empty());
  CHECK(indexes() ==
        "CREATE UNIQUE INDEX t_pkey ON public.t USING btree (note, id)\n"
        "CREATE INDEX t_u_1 ON public.t USING btree (id)");
  apply(Script().insert({"1", "twin"}));
  CHECK(scan() == Rows{{"1", "same"}, {"1", "twin"}, {"2", "other"}});
}

TEST_CASE_METHOD(NeutralRig, "neutral tables swap names, move between schemas and are dropped") {
  Table one = neutral_table(1, "a");
  Table other = neutral_table(2, "b");
  one.indexes = other.indexes = {{"i", {ColumnId(2)}}};
  define({one, other});
  apply(Script().insert({"1", "one"}), 1);
  apply(Script().insert({"2", "other"}), 2);
  if (GENERATE(false, true)) close();

  std::swap(one.name, other.name);
  CHECK(define({one, other}).empty());
  CHECK(database.sql("select a.note, b.note from a, b") == "other|one");
  CHECK(relations('i') == "public.a_i_2 public.a_pkey public.b_i_1 public.b_pkey");

  one.name = {"archive", "Old"};
  CHECK(define({one}).empty());
  CHECK(relations('r') == "archive.Old");
  CHECK(relations('i') == "archive.Old_i_1 archive.Old_pkey");
  CHECK(scan(1) == Rows{{"1", "one"}});
}

TEST_CASE_METHOD(NeutralRig, "rules choose and rename neutral tables and columns") {
  Table table = neutral_table();
  table.columns.push_back(neutral_column(3, "secret", ValueKind::Text));
  table.indexes = {{"i", {ColumnId(2)}}, {"hidden", {ColumnId(2), ColumnId(3)}}};
  rules.exclude = {"shop.unwanted"};
  rules.rename_schemas = {{"shop", "copy"}};
  rules.table_rules["shop.t"].exclude_columns = {"secret"};
  rules.table_rules["shop.t"].rename = "u";
  rules.table_rules["shop.t"].rename_columns = {{"note", "Remark"}};
  define({table, neutral_table(2, "unwanted")});
  CHECK(relations('r') == "copy.u");
  CHECK(relations('i') == "copy.u_i_1 copy.u_pkey");
  CHECK(columns("copy.u") == "id integer not null, Remark character varying(5)");
}

TEST_CASE_METHOD(NeutralRig, "neutral names that would clash on the target are told apart or refused") {
  CHECK_THROWS_WITH(define({neutral_table(), neutral_table(2, "t", "public")}), Contains("would both be public.t"));
  Table table = neutral_table(1, std::string(64, 'x'));
  CHECK_THROWS_WITH(define({table}), Contains("longer than") && Contains("`rename`"));
  table.name.name = std::string(45, 'x') + "ééééééééé";
  table.indexes = {{"one", {ColumnId(2)}}, {"other", {ColumnId(2), ColumnId(1)}}};
  define({table});
  CHECK(database.sql("select count(*) from pg_indexes where schemaname = 'public'") == "3");
  table.columns[1].name = std::string(64, 'y');
  CHECK_THROWS_WITH(define({table}), Contains("`rename_columns`"));
}

TEST_CASE_METHOD(NeutralRig, "a table that fits a neutral definition is adopted with its rows and indexes") {
  database.sql(
      "create table t (id int constraint mine primary key, note varchar(5)); insert into t values (1, 'kept')");
  CHECK_THROWS_WITH(define({neutral_table()}), Contains("already holds rows"));
  CHECK(define({neutral_table()}, {.may_overwrite = true}).empty());
  CHECK(scan() == Rows{{"1", "kept"}});
  CHECK(relations('i') == "public.t_pkey");
}

}  // namespace
}  // namespace fanlog::test
