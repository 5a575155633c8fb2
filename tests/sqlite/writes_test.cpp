#include <catch2/catch.hpp>

#include "sink/target/local_writes.h"
#include "tests/sqlite/rig.h"

namespace fanlog::test {
namespace {

constexpr const char* kBoundary = "INSERT INTO _fanlog_boundary DEFAULT VALUES;";
constexpr const char* kDrawKey = "UPDATE _fanlog_keys SET key = next WHERE name = 'note' RETURNING key";

struct WritableRig : Rig {
  explicit WritableRig(const Table& table = notes()) {
    rules.writes = {"public.note"};
    reshape({table});
  }

  LocalWrites& writes() const { return *target->local_writes(); }

  // Gives each commit as its changes, "before>after", with a question mark if it may be several transactions.
  Texts take(size_t most_bytes = SIZE_MAX) {
    transact([&] { taken = writes().take_commits(most_bytes); });
    Texts commits;
    for (const LocalCommit& commit : taken.commits) {
      Texts changes;
      for (const LocalChange& change : commit.changes) {
        changes.push_back(text_of(change.before) + '>' + text_of(change.after));
      }
      commits.push_back(join(changes, " ") + (commit.is_one_transaction ? "" : "?"));
    }
    return commits;
  }

  TakenCommits taken;
};

TEST_CASE("other programs' commits are captured while the sink is down, and its own and rolled back ones are not") {
  WritableRig rig;
  rig.insert(1, {{"1", "from the source"}});
  CHECK(!rig.writes().has_commits());
  rig.target.reset();
  rig.sql(
      "INSERT INTO note VALUES (2, 'a'); BEGIN; DELETE FROM note; ROLLBACK;"
      "UPDATE note SET id = 3, body = NULL WHERE id = 2; DELETE FROM note WHERE id = 1");
  rig.reopen();
  CHECK(rig.target->awaits_reshape());
  CHECK(rig.writes().has_commits());
  CHECK(rig.take() == Texts{">2,a 2,a>3,NULL 1,from the source>?"});
  CHECK(rig.take().empty());
}

TEST_CASE("a take ends only at a boundary or at the end, and a boundary leaves the application's rowid alone") {
  WritableRig rig;
  CHECK(rig.sql(fmt::format("BEGIN; INSERT INTO note VALUES (7, 'a'), (8, 'b'); {0} COMMIT; {0}"
                            "SELECT last_insert_rowid(); INSERT INTO note VALUES (9, 'c'), (10, 'd')",
                            kBoundary)) == "8");
  CHECK(rig.take(1) == Texts{">7,a >8,b"});
  CHECK(rig.taken.has_more);
  CHECK(rig.take(1) == Texts{">9,c >10,d?"});
  CHECK(!rig.taken.has_more);
}

TEST_CASE("a large commit is taken in parts, which keep its order and its mark") {
  WritableRig rig;
  constexpr size_t kRows = 300;
  rig.sql(fmt::format(R"(
    CREATE TRIGGER shout AFTER INSERT ON note BEGIN UPDATE note SET body = upper(body) WHERE id = NEW.id; END;
    WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})
    INSERT INTO note SELECT i, printf('%.10000c', 'a') FROM n; {})",
                      kRows, kBoundary));
  size_t changes = 0;
  size_t parts = 0;
  rig.transact([&] {
    for (bool goes_on = true; goes_on; ++parts) {
      const TakenCommits taken = rig.writes().take_commits(SIZE_MAX);
      REQUIRE(taken.commits.size() == 1);
      size_t bytes = 0;
      for (const LocalChange& change : taken.commits[0].changes) {
        REQUIRE(change.before.empty() == (changes++ % 2 == 0));
        bytes += change.before.size() + change.after.size();
      }
      CHECK(bytes < 2 * kCommitPartBytes);
      goes_on = taken.commits[0].is_continued;
      CHECK((goes_on || taken.commits[0].is_one_transaction));
    }
  });
  CHECK(changes == 2 * kRows);
  CHECK(parts > 2);
  CHECK(rig.take().empty());
}

TEST_CASE("a REPLACE is an update of its own key and a delete of all else in its way") {
  WritableRig rig;
  const std::string pragma = GENERATE("", "PRAGMA recursive_triggers = ON;");
  const std::string index = GENERATE("(body)", "(body COLLATE NOCASE DESC)", "(lower(body)) /* ( */ WHERE id < 100");
  CAPTURE(pragma, index);
  rig.insert(1, {{"1", "a"}, {"2", "b"}, {"3", "c"}, {"4", "d"}});
  rig.sql("CREATE UNIQUE INDEX mine ON note " + index);
  CHECK(rig.writes().has_commits());
  CHECK(rig.take().empty());
  CHECK(!rig.writes().has_commits());

  const auto captured = [&](const std::string& statement) {
    rig.sql(pragma + statement + ';' + kBoundary);
    return join(rig.take(), "|");
  };
  CHECK(captured("REPLACE INTO note VALUES (1, 'e')") == "1,a>1,e");
  CHECK(captured("REPLACE INTO note VALUES (1, 'b')") == "2,b> 1,e>1,b");
  CHECK(captured("INSERT OR IGNORE INTO note VALUES (1, 'x'); INSERT INTO note VALUES (5, 'f')") == ">5,f");
  CHECK(captured("INSERT INTO note VALUES (5, 'g') ON CONFLICT (id) DO UPDATE SET body = 'g'") == "5,f>5,g");
  CHECK(captured("UPDATE OR REPLACE note SET id = 3 WHERE id = 5") == "3,c> 5,g>3,g");
  CHECK(captured("UPDATE OR REPLACE note SET body = 'd' WHERE id = 3") == "4,d> 3,g>3,d");
}

TEST_CASE("a REPLACE through a unique index that the sink has not seen is refused, and no other statement") {
  WritableRig rig;
  rig.insert(1, {{"1", "a"}, {"2", "b"}});
  rig.target.reset();
  rig.sql(std::string("CREATE UNIQUE INDEX mine ON note (body);") + GENERATE("", "VACUUM"));
  for (const char* statement : {"REPLACE INTO note VALUES (3, 'a')", "REPLACE INTO note VALUES (2, 'a')",
                                "UPDATE OR REPLACE note SET body = 'a' WHERE id = 2"}) {
    CHECK_THROWS_WITH(rig.sql(statement), Catch::Contains("unique index that its sink has not seen"));
  }
  rig.sql(
      "REPLACE INTO note VALUES (1, 'c'); INSERT OR IGNORE INTO note VALUES (3, 'b'), (4, 'd');"
      "UPDATE OR REPLACE note SET id = 2 WHERE id = 4; PRAGMA recursive_triggers = ON; REPLACE INTO note VALUES (5, "
      "'c')");
  rig.reopen();
  rig.reshape({});
  CHECK(rig.take() == Texts{"1,a>1,c >4,d 2,b> 4,d>2,d 1,c> >5,c?"});
  rig.sql("REPLACE INTO note VALUES (6, 'c')");
  CHECK(rig.take() == Texts{"5,c> >6,c?"});
}

TEST_CASE("a user's triggers that update the table hide no REPLACE") {
  WritableRig rig;
  rig.insert(1, {{"1", "a"}, {"2", "b"}});
  rig.sql(
      "CREATE TRIGGER shout AFTER INSERT ON note BEGIN UPDATE note SET body = upper(body) WHERE id = NEW.id; END;"
      "REPLACE INTO note VALUES (1, 'c')");
  CHECK(rig.take() == Texts{"1,a>1,c 1,c>1,C?"});
  rig.sql(
      "DROP TRIGGER shout; CREATE TRIGGER clear BEFORE INSERT ON note BEGIN UPDATE note SET body = NULL; END;"
      "CREATE UNIQUE INDEX mine ON note (body)");
  CHECK(rig.take().empty());
  rig.sql("REPLACE INTO note VALUES (2, 'd')");
  CHECK(rig.take() == Texts{"1,C>1,NULL 2,b>2,NULL 2,NULL>2,d?"});
}

TEST_CASE("a table that a migration has rebuilt without the sink's triggers is told of, and gets them back") {
  WritableRig rig;
  CHECK(rig.writes().take_uncaptured_tables().empty());
  const bool is_running = GENERATE(false, true);
  if (!is_running) rig.target.reset();
  rig.sql(
      "CREATE TABLE new (id INTEGER, body TEXT, PRIMARY KEY (id)); DROP TABLE note; ALTER TABLE new RENAME TO note");
  if (!is_running) {
    rig.reopen();
    rig.reshape({});
  }
  CHECK(rig.take().empty());
  CHECK(rig.writes().take_uncaptured_tables() == std::set<TableId>{1});
  rig.sql("INSERT INTO note VALUES (1, 'a')");
  rig.reopen();
  rig.reshape({});
  CHECK(rig.take() == Texts{">1,a?"});
  CHECK(rig.writes().take_uncaptured_tables().empty());
}

TEST_CASE("a user's trigger that updates the changed row comes after the change, whenever it was made") {
  WritableRig rig;
  rig.sql(
      "CREATE TRIGGER shout AFTER INSERT ON note BEGIN UPDATE note SET body = upper(body) WHERE id = NEW.id; END;"
      "INSERT INTO note VALUES (1, 'a')");
  CHECK(rig.take() == Texts{">1,a 1,a>1,A?"});
  rig.sql("INSERT INTO note VALUES (2, 'b'); UPDATE note SET body = 'b' WHERE id = 2");
  CHECK(rig.take() == Texts{">2,b 2,b>2,B 2,B>2,b?"});
}

TEST_CASE("capture follows new, renamed and dropped columns, and passes over the user's own") {
  WritableRig rig;
  rig.insert(1, {{"1", "a"}});
  rig.sql("ALTER TABLE note ADD COLUMN mine; UPDATE note SET mine = 1");
  CHECK(rig.take().empty());
  Table table =
      sketch_table(1, "note", {{"id", ValueKind::Integer}, {"{te\"xt}", ValueKind::Text}, {"v1", ValueKind::Text}});
  rig.reshape({table});
  rig.sql("UPDATE note SET v1 = 'b'");
  CHECK(rig.take() == Texts{"1,a,NULL>1,a,b?"});
  table.columns.erase(table.columns.begin() + 1);
  rig.reshape({table});
  rig.sql("ALTER TABLE note DROP COLUMN mine; REPLACE INTO note VALUES (1, 'c')");
  CHECK(rig.take() == Texts{"1,b>1,c?"});
  CHECK(rig.taken.commits[0].changes[0].columns == std::vector<ColumnId>{1, 3});
}

TEST_CASE("a value in another spelling is proposed as what it means") {
  WritableRig rig(
      sketch_table(1, "note", {{"id", ValueKind::Integer}, {"f", ValueKind::Float64}, {"b", ValueKind::Bytes}}));
  rig.sql("INSERT INTO note VALUES (1, 5, 'ab'), (2, 0.5, x'00')");
  rig.take();
  const std::vector<LocalChange>& changes = rig.taken.commits.at(0).changes;
  CHECK(text_of(changes.at(0).proposed_after) == "1,5,\\x6162");
  CHECK(changes.at(1).proposed_after.empty());
  const Row key = changes[0].after;
  rig.transact([&] { CHECK(rig.writes().read_rows(rig.view(1), {&key, 1}) == Texts{changes[0].after}); });
}

TEST_CASE("changes that do not fit leave nothing behind when they are only tried") {
  WritableRig rig;
  rig.insert(1, {{"1", "a"}});
  rig.sql("CREATE UNIQUE INDEX mine ON note (body)");
  const std::string fine = row_of({"2", "b"});
  const std::string misfit = GENERATE(row_of({"1", "other"}), row_of({"3", "a"}));
  rig.transact([&] {
    const std::vector<Change> changes{{Operation::Insert, {}, fine}, {Operation::Insert, {}, misfit}};
    CHECK(!rig.writes().try_apply(rig.view(1), changes));
    CHECK(rig.writes().try_apply(rig.view(1), {changes.data(), 1}));
  });
  CHECK(rig.sql("SELECT * FROM note") == "1|a\n2|b");
  CHECK(rig.objects("_fanlog_conflict*").empty());
}

TEST_CASE("one statement draws each key of each block once, and fails when none is left") {
  Table table = notes();
  table.columns[0].sequence = "s";
  WritableRig rig(table);
  CHECK(rig.writes().wanted_blocks() == Texts{"s"});
  CHECK_THROWS_WITH(rig.sql(kDrawKey), Catch::Contains("no keys left"));
  rig.transact([&] { rig.writes().add_block("s", 10, 14, 2); });
  CHECK(rig.sql(kDrawKey) == "10");
  CHECK(rig.writes().wanted_blocks().empty());
  CHECK(rig.sql(kDrawKey) == "12");
  CHECK(rig.writes().wanted_blocks() == Texts{"s"});
  rig.transact([&] { rig.writes().add_block("s", -1, -3, -1); });
  for (const char* key : {"14", "-1", "-2"}) CHECK(rig.sql(kDrawKey) == key);
  rig.transact([&] { rig.writes().forget_blocks(); });
  CHECK_THROWS_WITH(rig.sql(kDrawKey), Catch::Contains("no keys left"));
}

TEST_CASE("a key that SQLite chooses is never one that the source will give out, and a taken one is not drawn") {
  Table table = notes();
  table.columns[0].sequence = "s";
  WritableRig rig(table);
  const char* const without_key = "INSERT INTO note (body) VALUES ('a') RETURNING id";
  CHECK_THROWS_WITH(rig.sql(without_key), Catch::Contains("Draw its id"));
  rig.transact([&] { rig.writes().add_block("s", 2, 9, 1); });
  for (const char* key : {"1", "2"}) CHECK(rig.sql(without_key) == key);
  CHECK(rig.sql(kDrawKey) == "3");
  rig.take();
  rig.insert(1, {{"4", "imported"}, {"6", "imported"}, {"10", "from the source"}});
  CHECK_THROWS_WITH(rig.sql(without_key), Catch::Contains("Draw its id"));
  rig.writes().wanted_blocks();
  CHECK(rig.writes().has_commits());
  rig.take();
  CHECK(rig.sql(kDrawKey) == "7");
}

TEST_CASE("other tables refuse writes only under read_only, and a written table without a key always") {
  WritableRig rig;
  rig.rules.writes.emplace_back("public.heap");
  rig.reshape({notes(2, "price"), sketch_table(3, "heap", {{"v", ValueKind::Text}}, {})});
  rig.sql("INSERT INTO price VALUES (1, 'a')");
  CHECK_THROWS_WITH(rig.sql("INSERT INTO heap VALUES ('a')"), Catch::Contains("it has no key"));
  rig.rules.read_only = true;
  rig.reshape({});
  for (const char* statement : {"INSERT INTO price VALUES (2, 'b')", "UPDATE price SET id = 2", "DELETE FROM price"}) {
    CHECK_THROWS_WITH(rig.sql(statement), Catch::Contains("price is a read-only copy of public.price"));
  }
  rig.insert(2, {{"2", "from the source"}});
  CHECK(rig.take().empty());
}

TEST_CASE("teardown refuses while a write has no receipt, and then leaves nothing of the sink's") {
  Table table = notes();
  table.columns[0].sequence = "s";
  WritableRig rig(table);
  const auto tear_down = [&] {
    rig.target.reset();
    teardown_sqlite_target(rig.options);
  };
  const auto put_proposal = [&](const std::optional<std::string>& value) {
    rig.reopen();
    rig.take();
    rig.transact([&] { rig.writes().write_journal(std::vector<JournalEntry>{{"p1", value}}); });
  };
  rig.sql("INSERT INTO note VALUES (1, 'a')");
  CHECK_THROWS_WITH(tear_down(), Catch::Contains("that the source has not answered"));
  put_proposal("x");
  CHECK(rig.taken.commits.size() == 1);
  CHECK_THROWS_WITH(tear_down(), Catch::Contains("that the source has not answered"));
  put_proposal(std::nullopt);
  rig.sql(kBoundary);
  tear_down();
  CHECK(rig.objects("*") == "note");
}

TEST_CASE("a sink without writes puts nothing for them into its file") {
  Rig rig;
  rig.reshape({notes()});
  CHECK(rig.objects("_fanlog_*") == "_fanlog_records,_fanlog_tables,_fanlog_version");
  CHECK(!rig.target->awaits_reshape());
}

}  // namespace
}  // namespace fanlog::test
