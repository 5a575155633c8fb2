#include <sqlite3.h>

#include <catch2/catch.hpp>
#include <cmath>

#include "support/error.h"
#include "tests/sqlite/rig.h"

namespace fanlog::test {
namespace {

using Catch::Contains;
using Kind = ValueKind;

// The type and the exact value of column v.
std::string stored(const Rig& rig, const std::string& table) {
  Texts values;
  rig.file.for_each_row("SELECT typeof(v), iif(typeof(v) = 'blob', hex(v), v) FROM " + table, [&](sqlite3_stmt* row) {
    const bool is_real = sqlite3_column_type(row, 1) == SQLITE_FLOAT;
    values.push_back(bytes_of(row, 0) + ' ' +
                     (is_real ? fmt::format("{}", sqlite3_column_double(row, 1)) : bytes_of(row, 1)));
  });
  return join(values, "; ");
}

TEST_CASE("every value is kept exactly: in a row, in a key, in a rebuild and as a missing value") {
  const std::vector<std::tuple<Kind, std::string, std::string>> values = {
      {Kind::Integer, "-9223372036854775808", "integer -9223372036854775808"},
      {Kind::Integer, "4611686018427387905", "integer 4611686018427387905"},
      {Kind::Boolean, "t", "integer 1"},
      {Kind::Boolean, "f", "integer 0"},
      {Kind::Float64, "-0", "real -0"},
      {Kind::Float64, "3", "real 3"},
      {Kind::Float64, "1.0000000000000002", "real 1.0000000000000002"},
      {Kind::Float64, "5e-324", "real 5e-324"},
      {Kind::Float64, "-Infinity", "real -inf"},
      {Kind::Float64, "NaN", "text NaN"},
      {Kind::Float32, "0.1", "real 0.1"},
      {Kind::Decimal, "1.10", "text 1.10"},
      {Kind::Decimal, "98765432109876543210.0123456789", "text 98765432109876543210.0123456789"},
      {Kind::Bytes, "\\x00ff27", "blob 00FF27"},
      {Kind::Bytes, "\\x", "blob "},
      {Kind::Text, "", "text "},
      {Kind::Text, "007", "text 007"},
      {Kind::PaddedText, "it's é  ", "text it's é  "},
      {Kind::Json, "1e2", "text 1e2"}};
  Rig rig;
  TableId id = 0;
  for (const auto& [kind, text, expected] : values) {
    CAPTURE(text);
    Table plain = sketch_table(++id, "", {{"id", Kind::Integer}, {"v", kind}});
    Table keyed = sketch_table(++id, "", {{"v", kind}});
    Table grown = sketch_table(++id, "", {{"id", Kind::Integer}});
    for (Table* each : {&plain, &keyed, &grown}) each->name.name = "t" + std::to_string(each->id);
    rig.reshape({plain, keyed, grown});
    rig.insert(plain.id, {{"1", text}});
    rig.insert(keyed.id, {{text}, {text}});
    rig.insert(grown.id, {{"1"}});
    grown.columns.push_back({.id = 2, .name = "v", .kind = kind, .missing_value = text});
    plain.key.clear();
    CHECK(rig.reshape({plain, grown}).empty());
    for (const Table* each : {&plain, &keyed, &grown}) CHECK(stored(rig, each->name.name) == expected);
    CHECK(rig.change(plain.id, Operation::Delete, {"1", text}, {}).total() == 0);
    CHECK(rig.change(keyed.id, Operation::Delete, {text}, {}).total() == 0);
  }
}

TEST_CASE("a key changes to another spelling of itself") {
  Rig rig;
  rig.reshape({sketch_table(1, "a", {{"v", Kind::Decimal}, {"w", Kind::Text}}),
               sketch_table(2, "b", {{"v", Kind::Float64}, {"w", Kind::Text}})});
  rig.insert(1, {{"1.0", "x"}});
  rig.insert(2, {{"0", "x"}});
  CHECK(rig.change(1, Operation::Update, {"1.0", "="}, {"1.00", "="}).total() == 0);
  CHECK(rig.change(2, Operation::Update, {"0", "="}, {"-0", "="}).total() == 0);
  CHECK(stored(rig, "a WHERE w = 'x'") == "text 1.00");
  CHECK(stored(rig, "b WHERE w = 'x'") == "real -0");
}

TEST_CASE("the source wins a key change") {
  Rig rig;
  rig.reshape({notes()});
  rig.insert(1, {{"1", "a"}, {"2", "b"}});
  CHECK(rig.change(1, Operation::Update, {"1", "="}, {"2", "="}).inserts_over_a_row == 1);
  CHECK(rig.change(1, Operation::Update, {"1", "="}, {"2", "="}).updates_of_no_row == 1);
  CHECK(rig.change(1, Operation::Update, {"1", "="}, {"3", "="}).rows_not_restored == 1);
  CHECK(rig.change(1, Operation::Update, {"1", "="}, {"4", "d"}).updates_of_no_row == 1);
  CHECK(rig.sql("SELECT * FROM note") == "2|a\n4|d");
}

TEST_CASE("without a key, one equal row is touched, whatever the columns are called") {
  Rig rig;
  rig.reshape({sketch_table(
      1, "t", {{"rowid", Kind::Integer}, {"oid", Kind::Text}, {"_ROWID_", Kind::Integer}, {"v", Kind::Float64}}, {})});
  rig.insert(1,
             {{"7", "NULL", "7", "0"}, {"7", "NULL", "7", "-0"}, {"7", "NULL", "7", "-0"}, {"7", "NULL", "7", "-0"}});
  CHECK(rig.objects("_fanlog_rows*").empty());
  rig.change(1, Operation::Delete, {"7", "NULL", "7", "-0"}, {});
  rig.change(1, Operation::Update, {"7", "NULL", "7", "-0"}, {"7", "NULL", "7", "1"});
  CHECK(stored(rig, "t ORDER BY _rowid_") == "real 0; real 1; real -0");
  CHECK(rig.columns("t") == "rowid,oid,_ROWID__3,v");
  CHECK_FALSE(rig.objects("_fanlog_rows*").empty());
}

TEST_CASE("without a key, long values are told apart, and an index of whole rows is replaced") {
  Rig rig;
  rig.reshape({sketch_table(1, "t", {{"n", Kind::Integer}, {"body", Kind::Text}}, {})});
  const std::string start(5000, 'x');
  rig.insert(1, {{"1", start + "a"}, {"1", start + "b"}, {"1", ""}, {"1", "NULL"}});
  CHECK(rig.change(1, Operation::Delete, {"1", start + "c"}, {}).total() == 1);
  const std::string index = rig.objects("_fanlog_rows*");
  rig.sql(fmt::format("DROP INDEX {0}; CREATE INDEX {0} ON t (n, body)", index));
  rig.change(1, Operation::Update, {"1", start + "b"}, {"2", start + "b"});
  rig.change(1, Operation::Update, {"1", "NULL"}, {"3", "NULL"});
  rig.change(1, Operation::Update, {"1", ""}, {"4", ""});
  CHECK(rig.sql("SELECT group_concat(n) FROM (SELECT n FROM t ORDER BY _rowid_)") == "1,2,4,3");
  CHECK_THAT(rig.sql("SELECT sql FROM sqlite_schema WHERE name = " + quote_text(index)), Contains("substr"));
}

TEST_CASE("a table may have 1,600 columns") {
  Rig rig;
  std::vector<std::pair<std::string, Kind>> columns;
  for (int i = 0; i < 1600; ++i)
    columns.emplace_back("c" + std::to_string(i), i % 2 == 0 ? Kind::Integer : Kind::Float64);
  const std::vector<ColumnId> key = GENERATE(std::vector<ColumnId>{1}, std::vector<ColumnId>{});
  rig.reshape({sketch_table(1, "wide", columns, key)});
  const Texts ones(1600, "1");
  const Texts twos(1600, "2");
  rig.insert(1, {ones});
  CHECK(rig.change(1, Operation::Update, ones, twos).total() == 0);
  CHECK(rig.sql("SELECT c0, c1599 FROM wide") == "2|2.0");
  CHECK(rig.change(1, Operation::Delete, twos, {}).total() == 0);
}

TEST_CASE("a table may have no columns") {
  Rig rig;
  Table bare = sketch_table(1, "bare", {}, {});
  rig.reshape({bare});
  rig.begin_load(1, {{}, {}});
  rig.finish_load(1);
  rig.insert(1, {{}});
  rig.change(1, Operation::Update, {}, {});
  rig.change(1, Operation::Delete, {}, {});
  bare.columns.push_back({.id = 1, .name = "v", .kind = Kind::Integer, .missing_value = "5"});
  rig.reshape({bare});
  CHECK(rig.sql("SELECT * FROM bare") == "5\n5");
  bare.columns.clear();
  rig.reshape({bare});
  CHECK(rig.columns("bare") == "_fanlog_row");
  CHECK(rig.sql("SELECT count(*) FROM bare") == "2");
}

TEST_CASE("a value may have 100 MB") {
  Rig rig;
  rig.reshape({notes()});
  rig.insert(1, {{"1", std::string(100'000'000, 'x')}});
  CHECK(rig.sql("SELECT length(body) FROM note") == "100000000");
}

TEST_CASE("users' triggers and foreign keys stay quiet, and their unique indexes see the source's order") {
  Rig rig;
  rig.reshape({notes()});
  rig.insert(1, {{"1", "a"}, {"2", "b"}, {"3", "c"}});
  rig.sql(
      "CREATE TABLE mine (id REFERENCES note ON DELETE CASCADE); INSERT INTO mine VALUES (3);"
      "CREATE TRIGGER loud AFTER UPDATE ON note BEGIN INSERT INTO mine VALUES (new.id); END;"
      "CREATE UNIQUE INDEX once ON note (body)");
  const Texts rows = {row_of({"1", "x"}), row_of({"2", "a"}), row_of({"1", "b"}), row_of({"3", "="})};
  const std::vector<Change> swap = {{Operation::Update, {}, rows[0]},
                                    {Operation::Update, {}, rows[1]},
                                    {Operation::Update, {}, rows[2]},
                                    {Operation::Delete, rows[3], {}}};
  rig.transact([&] { rig.target->apply(rig.view(1), swap); });
  CHECK(rig.sql("SELECT * FROM note; SELECT * FROM mine") == "1|b\n2|a\n3");
  CHECK_THROWS_WITH(rig.insert(1, {{"4", "a"}}), Contains("public.note") && Contains("UNIQUE"));
}

TEST_CASE("a reader keeps its snapshot and stops nothing, but a writer makes the file unavailable") {
  Rig rig;
  rig.reshape({notes()});
  rig.insert(1, {{"1", "a"}});
  Texts seen;
  rig.file.for_each_row("BEGIN; SELECT count(*) FROM note; SELECT count(*) FROM note", [&](sqlite3_stmt* row) {
    seen.push_back(bytes_of(row, 0));
    rig.insert(1, {{"2", "b"}});
    rig.target->flush();
  });
  CHECK(seen == Texts{"1", "1"});

  bool impatient = false;
  rig.options.interrupted = [&] { return impatient; };
  rig.reopen();
  rig.target->flush();
  impatient = true;
  rig.file.for_each_row("BEGIN IMMEDIATE; SELECT 1",
                        [&](sqlite3_stmt*) { CHECK_THROWS_AS(rig.target->begin(), Unavailable); });
}

TEST_CASE("a file that is deleted under the sink is noticed") {
  Rig rig;
  rig.transact([&] { rig.target->put_record("position", "1"); });
  std::filesystem::remove(rig.folder.path() / "till.db");
  CHECK_THROWS_AS(rig.target->begin(), Unavailable);
  rig.reopen();
  CHECK(rig.target->records().empty());
}

TEST_CASE("teardown waits for the sink to stop, and leaves the rows and other sinks") {
  Rig rig;
  rig.reshape({sketch_table(1, "t", {{"v", Kind::Integer}}, {}), notes(2)});
  rig.insert(1, {{"1"}, {"2"}});
  rig.change(1, Operation::Delete, {"1"}, {});
  rig.begin_load(2, {{"1", "a"}});
  const TargetOptions other{rig.file.url(), "other"};
  open_sqlite_target(other);
  CHECK_THROWS_AS(open_sqlite_target(rig.options), Unavailable);
  CHECK_THROWS_WITH(teardown_sqlite_target(rig.options), Contains("Stop it first"));
  rig.target.reset();
  teardown_sqlite_target(rig.options);
  CHECK(rig.objects("_fanlog*") == "_fanlog_records,_fanlog_tables,_fanlog_version");
  teardown_sqlite_target(other);
  teardown_sqlite_target(other);
  CHECK(rig.objects("*") == "note,t");
  CHECK(rig.sql("SELECT * FROM t") == "2");
  CHECK(std::distance(std::filesystem::directory_iterator(rig.folder.path()), {}) == 1);
}

TEST_CASE("check finds what is in the way, and changes nothing") {
  const TempDir folder;
  const auto findings = [&](const std::string& name) {
    return join(check_sqlite_target({"sqlite:" + (folder.path() / name).string(), "till"}), "\n");
  };
  CHECK(findings("new.db").empty());
  CHECK(std::filesystem::is_empty(folder.path()));
  CHECK_THAT(findings("nowhere/new.db"), Contains("no folder"));
  put_contents(folder.path() / "text", std::string(200, 'x'));
  CHECK_THAT(findings("text"), Contains("not a database"));

  Rig rig;
  CHECK(check_sqlite_target(rig.options).empty());
  rig.sql("UPDATE _fanlog_version SET format = 3");
  CHECK_THAT(join(check_sqlite_target(rig.options), "\n"), Contains("Upgrade Fanlog"));
  CHECK_THROWS_WITH(rig.reopen(), Contains("format 3"));
}

}  // namespace
}  // namespace fanlog::test
