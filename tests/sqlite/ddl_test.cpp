#include <catch2/catch.hpp>

#include "support/error.h"
#include "tests/sqlite/rig.h"

namespace fanlog::test {
namespace {

using Catch::Contains;
using Kind = ValueKind;
using Ids = std::set<TableId>;

TEST_CASE("odd names stay text") {
  Rig rig;
  Table odd = sketch_table(1, "c\"; --",
                           {{"select", Kind::Integer},
                            {"x\"y\n", Kind::Text},
                            {"Val", Kind::Integer},
                            {"val", Kind::Integer},
                            {"VAL_4", Kind::Integer},
                            {"made", Kind::Integer}});
  odd.name.schema = "a.b";
  odd.columns[5].sent = false;
  rig.reshape({odd});
  rig.insert(1, {{"1", "q", "2", "3", "4"}});
  CHECK(rig.columns("a.b_c\"; --") == "select,x\"y\n,Val,val_4_4,VAL_4");
  odd.columns.erase(odd.columns.begin() + 2);
  rig.reshape({odd});
  CHECK(rig.sql("SELECT val, VAL_4 FROM " + quote_name("a.b_c\"; --")) == "3|4");
}

TEST_CASE("colliding tables are refused by name") {
  Rig rig;
  rig.reshape({notes(1, "s_t")});
  Table other = notes(2, "T");
  other.name.schema = "s";
  CHECK_THROWS_WITH(rig.reshape({other}), Contains("public.s_t and s.T"));
  CHECK_THROWS_WITH(rig.reshape({notes(2, "SQLite_x")}), Contains("public.SQLite_x") && Contains("reserved"));
  CHECK_THROWS_WITH(rig.reshape({notes(2, "_fanlog_records")}), Contains("reserved"));
  rig.sql("CREATE VIEW taken AS SELECT 1");
  CHECK_THROWS_WITH(rig.reshape({notes(2, "taken")}), Contains("taken by a view"));
  undefine(rig.catalog, 2);
  CHECK_THROWS_WITH(rig.reshape({notes(1, "taken")}), Contains("taken by a view"));
  rig.options.sink = "second";
  rig.reopen();
  CHECK_THROWS_WITH(rig.reshape({notes(1, "S_T")}, {.may_overwrite = true}), Contains("belongs to sink till"));
}

TEST_CASE("tables swap and reuse names") {
  Rig rig;
  rig.reshape({notes(1, "a"), notes(2, "b")});
  rig.insert(1, {{"1", "first"}});
  rig.insert(2, {{"2", "second"}});
  rig.sql("CREATE VIEW mine AS SELECT body FROM a; CREATE VIEW broken AS SELECT * FROM nowhere");
  rig.reshape({notes(1, "b"), notes(2, "a")});
  CHECK(rig.sql("SELECT body FROM a; SELECT body FROM b; SELECT * FROM mine") == "second\nfirst\nfirst");
  rig.reopen();
  undefine(rig.catalog, 2);
  rig.reshape({notes(1, "A"), notes(3, "b")});
  rig.reshape({notes(1, "a")});
  rig.insert(1, {{"3", "third"}});
  CHECK(rig.objects("?") == "a,b");
  CHECK(rig.sql("SELECT body FROM a; SELECT count(*) FROM b") == "first\nthird\n0");
}

TEST_CASE("columns swap and reuse names") {
  Rig rig;
  Table table = sketch_table(1, "t", {{"id", Kind::Integer}, {"a", Kind::Text}, {"b", Kind::Text}, {"c", Kind::Text}});
  rig.reshape({table});
  rig.insert(1, {{"1", "a", "b", "c"}});
  rig.sql("CREATE INDEX on_a ON t (a); CREATE INDEX on_c ON t (\"c\"); CREATE VIEW broken AS SELECT * FROM nowhere");
  std::swap(table.columns[1].name, table.columns[2].name);
  table.columns[0].name = "ID";
  table.columns[3] = {.id = 5, .name = "c", .kind = Kind::Integer, .missing_value = "7"};
  CHECK(rig.reshape({table}).empty());
  CHECK(rig.columns("t") == "ID,b,a,c");
  CHECK(rig.sql("SELECT a, b, c FROM t") == "b|a|7");
  CHECK(rig.objects("on_*") == "on_a");
  CHECK(rig.sql("SELECT name FROM pragma_index_info('on_a')") == "b");
}

TEST_CASE("a user's index goes with a column that it reads in any way") {
  Rig rig;
  Table table = notes();
  table.columns.push_back({.id = 3, .name = "legacy"});
  rig.reshape({table});
  rig.sql(
      "CREATE INDEX on_plain ON note (id, legacy); CREATE INDEX on_expression ON note (lower(legacy));"
      "CREATE INDEX on_condition ON note (id) WHERE legacy > 0; CREATE INDEX on_kept ON note (body || 'legacy')");
  table.columns.pop_back();
  rig.reshape({table});
  CHECK(rig.objects("on_*") == "on_kept");
}

TEST_CASE("a user's index that fails for another reason stops the rebuild, and stays") {
  Rig rig;
  Table table = notes();
  table.columns.push_back({.id = 3, .name = "legacy"});
  rig.reshape({table});
  rig.sql(
      "CREATE INDEX mine ON note (lower(body)); PRAGMA writable_schema = ON;"
      "UPDATE sqlite_schema SET sql = replace(sql, 'lower', 'own_function') WHERE name = 'mine'");
  rig.reopen();
  table.columns.pop_back();
  CHECK_THROWS_WITH(rig.reshape({table}), Contains("own_function"));
  CHECK(rig.objects("mine") == "mine");
}

TEST_CASE("tables of the source's default schema have no prefix") {
  Rig rig;
  Table in_default = notes(1, "a");
  in_default.name.schema = "shop";
  CatalogChange change;
  for (const Table& table : {in_default, notes(2, "b")}) {
    change.defined.push_back({std::to_string(table.id), "", table});
    change.defined.back().dialect.default_schema = "shop";
  }
  rig.catalog.apply(change);
  rig.reshape({});
  CHECK(rig.objects("*[ab]") == "a,public_b");
}

TEST_CASE("keys and indexes follow the source") {
  Rig rig;
  Table table = notes();
  table.indexes = {{"note_pkey", {1}, true}, {"by_body", {2}, true}};
  rig.reshape({table});
  rig.insert(1, {{"1", "a"}, {"2", "a"}});
  CHECK_THAT(rig.objects("ix_*"), Catch::Matches("ix_by_body_[0-9a-f]{8}"));
  table.key.clear();
  table.indexes.erase(table.indexes.begin());
  CHECK(rig.reshape({table}).empty());
  rig.insert(1, {{"1", "b"}, {"NULL", "c"}});
  CHECK(rig.sql("SELECT count(*), count(id) FROM note") == "4|3");
  CHECK_FALSE(rig.objects("ix_*").empty());

  rig.change(1, Operation::Delete, {"2", "a"}, {});
  table.key = {2};
  table.indexes.clear();
  CHECK(rig.reshape({table}).empty());
  CHECK(rig.change(1, Operation::Insert, {}, {"9", "c"}).inserts_over_a_row == 1);
  CHECK(rig.objects("ix_*").empty());

  table.key = {1};
  CHECK(rig.reshape({table}) == Ids{1});
  CHECK(rig.sql("SELECT count(*) FROM note") == "3");
}

TEST_CASE("values that the target cannot work out call for a load") {
  Rig rig;
  Table table = notes();
  table.columns.push_back({.id = 3, .name = "made", .sent = false});
  rig.reshape({table});
  rig.insert(1, {{"1", "one"}});
  SECTION("another kind") { table.columns[1].kind = Kind::Integer; }
  SECTION("another kind, as the key") {
    table.columns[1].kind = Kind::Integer;
    table.key = {2};
  }
  SECTION("another text form") { table.columns[1].text_form = "renamed"; }
  SECTION("a generated column becomes plain") { table.columns[2].sent = true; }
  SECTION("a user drops a column") { rig.sql("ALTER TABLE note DROP body; ALTER TABLE note ADD mine"); }
  SECTION("a user drops the table") { rig.sql("DROP TABLE note"); }
  CHECK(rig.reshape({table}) == Ids{1});
  CHECK(rig.reshape({}, {.loading = {1}}).empty());
  rig.begin_load(1, {Texts(rig.view(1).cells.size(), "2")});
  rig.finish_load(1);
  CHECK(rig.reshape({}).empty());
  CHECK(rig.change(1, Operation::Insert, {}, Texts(rig.view(1).cells.size(), "2")).inserts_over_a_row == 1);
  CHECK(rig.sql("SELECT id, body FROM note") == "2|2");
}

TEST_CASE("a load survives renames and reopening, and the old rows stay until it ends") {
  Rig rig;
  Table table = notes();
  table.indexes = {{"by_body", {2}}};
  rig.reshape({table});
  rig.insert(1, {{"-1", "old"}});
  rig.sql("CREATE VIEW mine AS SELECT count(*) FROM note");
  const size_t count = GENERATE(3, 10'001);
  std::vector<Texts> rows;
  while (rows.size() < count) rows.push_back({std::to_string(rows.size()), "new"});
  rig.begin_load(1, rows);
  table.name.name = "memo";
  std::swap(table.columns[0].name, table.columns[1].name);
  rig.reshape({table}, {.loading = {1}});
  rig.reopen();
  rig.change(1, Operation::Update, {}, {"2", "newer"});
  CHECK(rig.sql("SELECT id FROM memo") == "old");
  rig.finish_load(1);
  CHECK(rig.sql("SELECT id FROM memo WHERE body = 2; SELECT * FROM mine") == "newer\n" + std::to_string(count));
  CHECK(rig.objects("_fanlog_load*").empty());
  CHECK_FALSE(rig.objects("ix_*").empty());
}

TEST_CASE("a text form that changes during a load calls for another") {
  Rig rig;
  Table table = notes();
  rig.reshape({table}, {.loading = {1}});
  rig.begin_load(1, {{"1", "old label"}});
  table.columns[1].text_form = "renamed";
  rig.reshape({table}, {.loading = {1}});
  rig.finish_load(1);
  CHECK(rig.reshape({}) == Ids{1});
}

TEST_CASE("what users add survives a rebuild and a reload") {
  Rig rig;
  Table table = notes();
  table.columns.push_back({.id = 3, .name = "legacy"});
  rig.reshape({table});
  rig.insert(1, {{"1", "a", "x"}, {"2", "b", "x"}});
  rig.sql(
      "ALTER TABLE note ADD [my, mark] TEXT /* (a, */ COLLATE NOCASE DEFAULT ',)';"
      "ALTER TABLE note ADD twice AS (max(id, 0) * 2); UPDATE note SET [my, mark] = 'Seen' WHERE id = 1;"
      "CREATE INDEX mine ON note ([my, mark]); CREATE TRIGGER my_trigger AFTER DELETE ON note BEGIN SELECT 1; END");
  table.columns.pop_back();
  rig.reshape({table});
  rig.change(1, Operation::Update, {"1", "="}, {"5", "a"});
  rig.begin_load(1, {{"5", "e"}, {"6", "f"}});
  rig.finish_load(1);
  CHECK(rig.sql("SELECT *, [my, mark] = 'seen' FROM note ORDER BY id") == "5|e|Seen|10|1\n6|f|,)|12|0");
  CHECK(rig.objects("m*") == "mine,my_trigger");
  table.columns.push_back({.id = 4, .name = "Twice"});
  CHECK_THROWS_WITH(rig.reshape({table}), Contains("public.note") && Contains("Rename or drop"));
}

TEST_CASE("a table that exists is used if it is empty and has the columns") {
  Rig rig;
  rig.sql("CREATE TABLE Note (id INT PRIMARY KEY, mine TEXT) WITHOUT ROWID");
  CHECK_THROWS_WITH(rig.reshape({notes()}), Contains("without column body"));
  rig.sql("ALTER TABLE note ADD BODY NUMERIC CHECK (body > 5); INSERT INTO note VALUES (7, 'mine', 7)");
  CHECK_THROWS_WITH(rig.reshape({}), Contains("fanlog reload till"));
  SECTION("emptied") {
    rig.sql("DELETE FROM note");
    CHECK(rig.reshape({}).empty());
  }
  SECTION("overwritten") { CHECK(rig.reshape({}, {.loading = {1}, .may_overwrite = true}).empty()); }
  rig.insert(1, {{"1", "01.10"}});
  CHECK(rig.sql("SELECT body, mine FROM note WHERE id = 1") == "01.10|");
}

TEST_CASE("a table that only leaves the shape stays, and can return") {
  Rig rig;
  rig.reshape({notes()});
  rig.insert(1, {{"1", "a"}});
  rig.begin_load(1, {});
  rig.rules.exclude = {"public.*"};
  rig.reshape({});
  CHECK(rig.objects("_fanlog_load*").empty());
  SECTION("it returns") {
    rig.rules = {};
    CHECK(rig.reshape({notes(1, "memo")}, {.loading = {1}}).empty());
    CHECK(rig.sql("SELECT body FROM memo") == "a");
  }
  SECTION("the source drops it") {
    undefine(rig.catalog, 1);
    rig.reshape({});
    CHECK(rig.sql("SELECT body FROM note") == "a");
  }
}

TEST_CASE("a partitioned table is a view over its partitions") {
  Rig rig;
  Table parent = notes();
  parent.holds_rows = false;
  rig.reshape({parent});
  CHECK(rig.sql("SELECT count(body) FROM note") == "0");
  Table first = notes(2, "p1");
  Table second = sketch_table(3, "p2", {{"body", Kind::Text}, {"id", Kind::Integer}}, {2});
  first.partition_of = second.partition_of = 1;
  rig.reshape({first, second});
  rig.insert(2, {{"1", "a"}});
  rig.insert(3, {{"b", "2"}});
  CHECK(rig.sql("SELECT * FROM note") == "1|a\n2|b");
  parent.columns[1].name = first.columns[1].name = second.columns[0].name = "text";
  second.partition_of = 0;
  rig.reshape({parent, first, second});
  CHECK(rig.sql("SELECT text FROM note") == "a");
  undefine(rig.catalog, 1);
  undefine(rig.catalog, 2);
  rig.reshape({notes(4)});
  CHECK(rig.sql("SELECT type FROM sqlite_schema WHERE name = 'note'") == "table");
}

}  // namespace
}  // namespace fanlog::test
