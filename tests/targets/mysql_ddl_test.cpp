// MySQL and MariaDB commit at every DDL statement, and the target's journal has to make up for that.

#include <catch2/catch.hpp>

#include "sink/mysql/mysql_target.h"
#include "sink/mysql/session.h"
#include "tests/targets/rig.h"

namespace fanlog::test {
namespace {

using Rows = std::vector<Cells>;

std::string definitions_of(Rig& rig) {
  std::string text;
  for (const Cells& table : rig.query("show tables")) {
    const bool is_own = table[0].starts_with("_fanlog_") && std::ranges::count(table[0], '_') <= 3;
    if (!is_own) text += rig.query(fmt::format(R"(show create table "{}")", table[0])).at(0).at(1) + '\n';
  }
  return text;
}

// The server then reports a shutdown when a step has been done and is about to be removed, which is the worst moment.
void crash_after_step(Rig& rig, int step) {
  rig.query(fmt::format(R"(
    drop trigger if exists crash;
    create trigger crash before delete on _fanlog_journal for each row
      if old.number = {} then signal sqlstate '08S01' set mysql_errno = 1053, message_text = 'crashed'; end if)",
                        step));
}

// Commits `work`, with a crash after each step of its DDL. Returns how many crashes there were.
int commit_with_crashes(Rig& rig, const std::function<void(DatabaseTarget&)>& work) {
  rig.target();
  crash_after_step(rig, 0);
  REQUIRE_THROWS_WITH(rig.transaction(work), Catch::Contains("crashed"));
  for (int step = 1;; ++step) {
    crash_after_step(rig, step);
    try {
      rig.target();
      rig.query("drop trigger crash");
      return step;
    } catch (const Unavailable& crash) {
      REQUIRE_THAT(crash.what(), Catch::Contains("crashed"));
    }
  }
}

void reshape_now(Rig& rig, DatabaseTarget& target, const std::string& ddl) {
  rig.define(ddl);
  CHECK(target.reshape(rig.shape(), {}).empty());
}

void begin_reload(Rig& rig, const std::string& table = "t") {
  rig.transaction([&](DatabaseTarget& target) {
    target.reshape(rig.shape(), {.loading = {rig.view(table).id()}});
    target.begin_load(rig.view(table));
  });
}

void end_reload(Rig& rig, const std::string& table = "t") {
  rig.transaction([&](DatabaseTarget& target) {
    target.finish_load(rig.view(table));
    CHECK(target.reshape(rig.shape(), {}).empty());
  });
}

TEST_CASE("a transaction of DDL and rows is done once, whichever step a crash follows", "[mysql]") {
  const auto migrate = [](Rig& rig, DatabaseTarget& target) {
    target.apply(rig.view("a"), Script().insert({"3", "30", "300", "x"}).changes());
    reshape_now(rig, target, R"(
      alter table a rename width to swap; alter table a rename depth to width; alter table a rename swap to depth;
      alter table a drop stale; alter table a add stale text default 'it''s new'; alter table a add n int not null default 5;
      alter table a alter n set default 6; create unique index by_depth on a (depth);
      alter table a rename to c; alter table b rename to a; alter table c rename to b;
      drop table gone; create table gone (id int primary key))");
    target.apply(rig.view("b"),
                 Script().update({"1", "11", kSame, kSame, "7"}).insert({"4", "40", "400", kNull, "8"}).changes());
    target.apply(rig.view("a"), Script().insert({"twice"}).changes());
    target.apply(rig.view("gone"), Script().insert({"9"}).changes());
    reshape_now(rig, target,
                "alter table a add id int default 0; alter table b drop constraint a_pkey, add primary key (n, id)");
    target.apply(rig.view("a"), Script().insert({"last", "1"}).changes());
    target.put_record("position", "2");
  };
  std::vector<std::string> definitions;
  for (const bool crashes : {false, true}) {
    Rig rig(Kind::Mysql);
    rig.create(
        "create table a (id int primary key, width int, depth int, stale text); create table b (v text); create table "
        "gone (v text)");
    rig.apply(Script().insert({"1", "10", "100", "x"}).insert({"2", "20", "200", "x"}), "a");
    rig.apply(Script().insert({"twice"}), "b");
    rig.apply(Script().insert({"old"}), "gone");
    const auto work = [&](DatabaseTarget& target) { migrate(rig, target); };
    if (crashes) CHECK(commit_with_crashes(rig, work) > 15);
    if (!crashes) rig.transaction(work);
    CHECK_FALSE(rig.target().awaits_reshape());
    CHECK(rig.target().records().at("position") == "2");
    CHECK(rig.query("select id, depth, width, stale, n from b") == Rows{{"1", "11", "100", "it's new", "7"},
                                                                        {"2", "20", "200", "it's new", "5"},
                                                                        {"3", "30", "300", "it's new", "5"},
                                                                        {"4", "40", "400", kNull, "8"}});
    CHECK(rig.rows("a") == Rows{{"last", "1"}, {"twice", "0"}, {"twice", "0"}});
    CHECK(rig.rows("gone") == Rows{{"9"}});
    definitions.push_back(definitions_of(rig));
  }
  CHECK(definitions[0] == definitions[1]);
  CHECK_THAT(definitions[0], Catch::Contains(R"(PRIMARY KEY ("n","id"))") &&
                                 Catch::Contains(R"(UNIQUE KEY "by_depth" ("depth"))") &&
                                 !Catch::Contains("_fanlog_new"));
}

TEST_CASE("DDL that is rolled back leaves nothing, not even the rows before it", "[mysql]") {
  Rig rig(Kind::Mysql);
  rig.create("create table t (id int primary key, v text); create table u (id int primary key)");
  const std::string before = definitions_of(rig);
  rig.target().begin();
  rig.target().apply(rig.view(), Script().insert({"1", "a"}).changes());
  reshape_now(rig, rig.target(), "alter table t drop v; drop table u; create table w (id int)");
  rig.target().apply(rig.view(), Script().insert({"2"}).changes());
  rig.close();
  rig.target();
  CHECK(definitions_of(rig) == before);
  CHECK(rig.rows().empty());
}

TEST_CASE("loads go live together after any crash, with what users added", "[mysql]") {
  Rig rig(Kind::Mysql);
  rig.create("create table t (id int primary key, v int unique); create table u (id int primary key)");
  rig.query(
      "alter table t add note int, add index mine (note); insert into t values (1, 1, 77), (2, 2, 88); insert into u "
      "values (1)");
  const std::string before = definitions_of(rig);
  rig.transaction([&](DatabaseTarget& target) {
    target.reshape(rig.shape(), {.loading = {rig.view().id(), rig.view("u").id()}});
    target.begin_load(rig.view());
    target.begin_load(rig.view("u"));
  });
  rig.load_rows({{"1", "5"}, {"3", "6"}});
  rig.load_rows({{"2"}}, "u");
  commit_with_crashes(rig, [&](DatabaseTarget& target) {
    target.finish_load(rig.view());
    target.finish_load(rig.view("u"));
    target.reshape(rig.shape(), {});
  });
  CHECK(rig.rows() == Rows{{"1", "5", "77"}, {"3", "6", kNull}});
  CHECK(rig.rows("u") == Rows{{"2"}});
  CHECK(definitions_of(rig) == before);
}

TEST_CASE("a load keeps the foreign keys that users added", "[mysql]") {
  Rig rig(Kind::Mysql);
  rig.create("create table t (id int primary key, v text)");
  rig.query(
      "insert into t values (1, 'old'); create table mine (t int, foreign key (t) references t (id) on delete "
      "cascade); insert into mine values (1)");
  begin_reload(rig);
  rig.load_rows({{"1", "new"}});
  end_reload(rig);
  CHECK(rig.rows() == Rows{{"1", "new"}});
  CHECK(rig.rows("mine") == Rows{{"1"}});
  CHECK_THROWS(rig.query("insert into mine values (2)"));
  CHECK_NOTHROW(rig.query("insert into mine values (1)"));
}

TEST_CASE("a load's rows may be older than a NOT NULL", "[mysql]") {
  Rig rig(Kind::Mysql);
  rig.create("create table t (id int primary key, v int not null)");
  begin_reload(rig);
  rig.load_rows({{"1", kNull}, {"2", "2"}});
  rig.apply(Script().update({"1", "1"}));
  end_reload(rig);
  CHECK(rig.rows() == Rows{{"1", "1"}, {"2", "2"}});
  CHECK_THROWS(rig.query("update t set v = null"));
}

TEST_CASE("a load may bring a counter's value twice, as its row has changed its key meanwhile", "[mysql]") {
  Rig rig(Kind::Mysql);
  rig.create("create table t (code int primary key, id serial unique)");
  begin_reload(rig);
  rig.load_rows({{"1", "7"}, {"9", "7"}});
  rig.apply(Script().remove({"1", "7"}));
  end_reload(rig);
  CHECK(rig.rows() == Rows{{"9", "7"}});
  CHECK_THAT(definitions_of(rig),
             Catch::Contains("NOT NULL AUTO_INCREMENT") && Catch::Contains(R"(UNIQUE KEY "t_id_key")"));
}

TEST_CASE("a table that cannot follow its DDL in place is loaded again", "[mysql]") {
  Rig rig(Kind::Mysql);
  rig.create("create table t (id int primary key, v int)");
  const bool is_refused = GENERATE(true, false);
  rig.query("insert into t values (1, null)");
  CHECK_THROWS_AS(rig.transaction([&](DatabaseTarget& target) {
    reshape_now(rig, target, is_refused ? "alter table t add w int, alter v set not null" : "alter table t add w int");
    target.apply(rig.view(), Script().update({"2", "2", "2"}).changes());
  }),
                  Unavailable);
  REQUIRE(rig.target().awaits_reshape());
  rig.transaction([&](DatabaseTarget& target) { CHECK(target.reshape(rig.shape(), {}) == std::set{rig.view().id()}); });
  CHECK_FALSE(rig.target().awaits_reshape());
  begin_reload(rig);
  rig.load_rows({{"2", "2", "2"}});
  end_reload(rig);
  CHECK(rig.rows() == Rows{{"2", "2", "2"}});
}

TEST_CASE("a unique index that the target's rows break is left out with a warning", "[mysql]") {
  Rig rig(Kind::Mysql);
  rig.create("create table t (id int primary key, v int)");
  rig.query("insert into t values (1, 1), (2, 1)");
  rig.create("create unique index by_v on t (v)");
  REQUIRE(rig.target().warnings().size() == 1);
  CHECK_THAT(rig.target().warnings()[0], Catch::Contains("by_v"));
}

TEST_CASE("DDL gives way to a reader, and is done when that has gone", "[mysql]") {
  Rig rig(Kind::Mysql);
  rig.create("create table t (id int primary key)");
  rig.query("begin; select * from t");
  CHECK_THROWS_AS(rig.create("alter table t add v int default 4"), Unavailable);
  rig.query("commit");
  rig.apply(Script().insert({"1", "2"}));
  CHECK(rig.rows() == Rows{{"1", "2"}});
}

TEST_CASE("an update of a missing row never changes another through a second unique index", "[mysql]") {
  Rig rig(Kind::Mysql);
  rig.create("create table t (id int primary key, mail int unique, v text)");
  rig.query("insert into t values (9, 1, 'theirs')");
  Script script;
  for (const char* id : {"1", "2", "3", "4", "5"}) script.update({id, id, "ours"});
  CHECK_THROWS_WITH(rig.apply(script), Catch::Contains("t_mail_key"));
  CHECK(rig.rows() == Rows{{"9", "1", "theirs"}});
}

TEST_CASE("triggers, other engines and narrowed columns are refused", "[mysql]") {
  Rig rig(Kind::Mysql);
  rig.create(
      "create table t (id int primary key, price numeric(8, 2), at timestamp(3), ratio float8, note varchar(9))");
  const auto [tampering, refusal] = GENERATE(table<std::string, std::string>(
      {{"create trigger mine before insert on t for each row set new.price = 0", "DROP TRIGGER `mine`"},
       {"alter table t engine = MyISAM", "ENGINE=InnoDB"},
       {"alter table t modify price decimal(8, 1)", "would change a value"},
       {"alter table t modify price int", "MODIFY `price` decimal(8,2)"},
       {"alter table t modify at datetime", "MODIFY `at` datetime(3)"},
       {"alter table t modify ratio float", "MODIFY `ratio` double"},
       {"alter table t modify note char(9)", "MODIFY `note` varchar(9)"}}));
  rig.query(tampering);
  CHECK_THROWS_WITH(rig.apply(Script().insert({"1", "1.25", "2030-01-01 00:00:00.5", "0.123456789", "a "})),
                    Catch::Contains(refusal));
  CHECK(rig.rows().empty());
}

TEST_CASE("the session is strict again after it has refused a row with an ENUM's blank", "[mysql]") {
  Rig rig(Kind::Mysql);
  rig.query("create table t (size enum('s', 'l'), code varchar(3))");
  mysql_sink::Session session(rig.options());
  CHECK_THROWS_WITH(session.write({"insert into t values ('', 'too long')", 1}), Catch::Contains("would change"));
  CHECK_THROWS_AS(session.run("alter table t modify code varchar(1)"), mysql::SqlError);
}

TEST_CASE("users may widen columns", "[mysql]") {
  Rig rig(Kind::Mysql);
  rig.create("create table t (id int primary key, at timestamp(3), ratio real, note varchar(9))");
  rig.query("alter table t modify id bigint, modify at datetime(6), modify ratio double, modify note text");
  rig.apply(Script().insert({"1", "2030-01-01 00:00:00.5", "0.5", "a "}));
  CHECK(rig.rows() == Rows{{"1", "2030-01-01 00:00:00.500000", "0.5", "a "}});
}

TEST_CASE("a new key cuts no spaces off the values that are there", "[mysql]") {
  Rig rig(Kind::Mysql);
  rig.create("create table t (k text not null)");
  const std::string padded = "a" + std::string(800, ' ');
  rig.apply(Script().insert({padded}));
  rig.define("alter table t add primary key (k)");
  rig.transaction([&](DatabaseTarget& target) { CHECK(target.reshape(rig.shape(), {}) == std::set{rig.view().id()}); });
  CHECK(rig.rows() == Rows{{padded}});
}

TEST_CASE("a table of other types is adopted with its rows", "[mysql]") {
  Rig rig(Kind::Mysql);
  rig.define("create table t (id bigint primary key, v varchar(9) not null); create index by_v on t (v)");
  rig.query(
      "create table t (v char(3), id int primary key, mine int, key by_v (id)); insert into t values ('a', 1, 5)");
  rig.transaction([&](DatabaseTarget& target) { CHECK(target.reshape(rig.shape(), {.may_overwrite = true}).empty()); });
  rig.apply(Script().insert({"9000000000", "longer "}));
  CHECK(rig.query("select id, v, mine from t") == Rows{{"1", "a", "5"}, {"9000000000", "longer ", kNull}});
  CHECK_THAT(definitions_of(rig), Catch::Contains(R"(KEY "by_v" ("v"))"));
}

TEST_CASE("teardown leaves the tables with their rows, and nothing of Fanlog's", "[mysql]") {
  Rig rig(Kind::Mysql);
  rig.create(
      "create table t (v text); create table p (n int) partition by list (n); create table p1 partition of p default");
  rig.apply(Script().insert({"a"}));
  rig.apply(Script().insert({"1"}), "p1");
  CHECK(rig.rows("p") == Rows{{"1"}});
  begin_reload(rig);
  CHECK_THROWS_AS(teardown_mysql_target(rig.options()), Unavailable);
  rig.close();
  teardown_mysql_target(rig.options());
  CHECK(rig.query("show tables") == Rows{{"p1"}, {"t"}});
  CHECK_THAT(definitions_of(rig), !Catch::Contains("_fanlog"));
  CHECK(rig.rows() == Rows{{"a"}});
}

}  // namespace
}  // namespace fanlog::test
