// What a PostgreSQL target does for local writes, beside applications' sessions and without the sink's engine.
#include <catch2/catch.hpp>
#include <future>

#include "sink/postgres/admin.h"
#include "sink/target/local_writes.h"
#include "support/text/text.h"
#include "tests/harness/poll.h"
#include "tests/harness/session.h"
#include "tests/targets/rig.h"

namespace fanlog::test {
namespace {

using Catch::Contains;
using Commits = std::vector<std::string>;

struct WritableCopy {
  // Runs `ddl` on the source, and gives the target the shape that results under `rules`.
  void change(const std::string& ddl, const std::string& loading = "") {
    rig.define(ddl);
    shape = project(rig.shape().catalog, {}, rules);
    ShapeContext context;
    if (!loading.empty()) context.loading = {view(loading).id()};
    rig.transaction([&](DatabaseTarget& target) { target.reshape(shape, context); });
  }

  const TableView& view(const std::string& table) const { return *shape.tables.at(rig.view(table).id()); }
  LocalWrites& writes() { return *rig.target().local_writes(); }

  // Spells each commit as its changes, such as "t(1,a>1,b)". A derived one begins with "~".
  Commits take(size_t most_bytes = SIZE_MAX) {
    Commits texts;
    rig.transaction([&](DatabaseTarget&) {
      for (const LocalCommit& commit : writes().take_commits(most_bytes).commits) {
        std::vector<std::string> changes;
        for (const LocalChange& one : commit.changes) {
          changes.push_back(fmt::format("{}{}({}>{})", one.is_derived ? "~" : "", shape.tables.at(one.table)->name.name,
                                        join(cells_of(one.before), ","), join(cells_of(one.after), ",")));
        }
        texts.push_back(join(changes, " "));
      }
    });
    return texts;
  }

  void add_block(const std::string& sequence, int64_t first, int64_t last) {
    rig.transaction([&](DatabaseTarget&) { writes().add_block(sequence, first, last, 1); });
  }

  Rig rig{Kind::Postgres};
  Rules rules{.writes = {"public.t*"}};
  Shape shape;
  Session app{rig.database()};
};

TEST_CASE_METHOD(WritableCopy, "the outbox has whole commits, after those that they depend on", "[writes]") {
  change(R"(create table t (id int primary key, note text);
            create table tc (id int primary key, t int references t deferrable initially deferred))");
  Session slow(rig.database());
  slow.sql("begin; insert into tc values (7, 1)");
  app.sql("begin; insert into t values (1, 'a'); savepoint s; insert into t values (2, 'x'); rollback to s");
  app.sql("update t set note = 'b'; update t set note = note");
  CHECK_FALSE(writes().has_commits());
  app.sql("commit; begin; insert into t values (3, 'x'); rollback");
  slow.sql("commit");
  CHECK(writes().has_commits());
  CHECK(take(1) == Commits{"t(>1,a) t(1,a>1,b)"});
  CHECK(take() == Commits{"tc(>7,1)"});

  // This one has its number early, and commits late.
  slow.sql("begin; insert into t values (4, null); set constraints all immediate");
  rig.database().sql("copy t from stdin;\n5\t\n\\.\n");
  CHECK(take() == Commits{"t(>5,)"});
  slow.sql("commit");
  rig.apply(Script().insert({"6", "the sink's"}));
  app.sql("set session_replication_role = replica; delete from t where id = 5");

  rig.target().begin();
  REQUIRE(writes().take_commits(SIZE_MAX).commits.size() == 2);
  rig.close();
  CHECK(take() == Commits{"t(>4,<null>)", "t(5,>)"});
  CHECK_FALSE(writes().has_commits());
}

TEST_CASE_METHOD(WritableCopy, "an ordinary role's settings do not shape what is captured", "[writes]") {
  change(R"(create table t (id int primary key, at timestamptz, f float8, b bytea, yes bool, c char(3), "it's" text,
                            twice int generated always as (2 * id) stored);
            create table tb (id int primary key, span interval, days date[]))");
  const std::string role = "clerk_" + rig.database().name();
  app.sql(fmt::format(R"(
    create role {0}; grant all on t, tb to {0}; alter table t add own int; set role {0};
    set DateStyle = 'German'; set TimeZone = 'Asia/Tokyo'; set extra_float_digits = -3; set bytea_output = escape;
    set IntervalStyle = iso_8601;
    insert into t values (1, '2030-01-02 09:00', 0.1::float8 + 0.2, 'a', true, 'x', '("\,)');
    insert into tb values (1, '1 day', '{{2030-01-02}}');
    update t set own = 5)",
                      role));
  CHECK(take() == Commits{R"(t(>1,2030-01-02 00:00:00+00,0.30000000000000004,\x61,t,x  ,("\,)) )"
                          "tb(>1,1 day,{2030-01-02})"});
  CHECK_THROWS_WITH(app.sql("select from fanlog.sink"), Contains("permission denied"));
}

TEST_CASE_METHOD(WritableCopy, "capture follows DDL and partitions, in sessions that stay open", "[writes]") {
  change(R"(create table t (id int primary key, n int) partition by range (id);
            create table low partition of t for values from (0) to (10))");
  app.sql("insert into t values (1, 1)");
  CHECK(take() == Commits{"low(>1,1)"});
  change("alter table t alter n type text; create table high partition of t for values from (10) to (20)");
  app.sql("update t set id = 11, n = 'x'");
  CHECK(take() == Commits{"low(1,1>) high(>11,x)"});
  change("alter table t rename n to m; alter table t add k int default 3; alter table high rename to top");
  app.sql("delete from t");
  CHECK(take() == Commits{"top(11,x,3>)"});
  CHECK_THROWS_WITH(app.sql("truncate t"), Contains("Use DELETE"));
  CHECK_THROWS_WITH(app.sql("truncate low"), Contains("Use DELETE"));

  change("create table later partition of t for values from (20) to (30)", "later");
  CHECK_THROWS_WITH(app.sql("insert into later values (21)"), Contains("still being loaded"));
  change("");
  app.sql("insert into t values (21)");
  rules.writes.clear();
  change("");
  app.sql("insert into t values (22); truncate low");
  CHECK(take() == Commits{"later(>21,<null>,3)"});
}

TEST_CASE_METHOD(WritableCopy, "what the source will do by itself is told from what it will not", "[writes]") {
  rules.read_only = true;
  change(R"(
    create table t (id int primary key);
    create table tline (id int primary key, t int references t on delete cascade);
    create table tstock (id int primary key, n int);
    create table remark (id int primary key, t int references t on delete cascade);
    create table diary (note text);
    create function "Sell"() returns trigger language plpgsql as $$ begin
      update public.tstock set n = n - 1; insert into public.diary values ('sold'); return null; end $$;
    create trigger sell after insert on t for each row execute function "Sell"();
    create view order_form as select * from t;
    create function fill_in() returns trigger language plpgsql as $$ begin
      insert into public.t values (new.id); return new; end $$;
    create trigger fill_in instead of insert on order_form for each row execute function fill_in())");
  rig.apply(Script().insert({"1", "10"}), "tstock");
  app.sql("insert into order_form values (1); insert into tline values (5, 1)");
  CHECK(take() == Commits{"t(>1) ~tstock(1,10>1,9) tline(>5,1)"});
  CHECK(app.number("select count(*) from diary") == 0);

  rig.apply(Script().insert({"3", "1"}), "remark");
  app.sql(R"(create table returned (id int);
             create function give_back() returns trigger language plpgsql as $$ begin
               delete from public.t where id = new.id; return null; end $$;
             create trigger own after insert on returned for each row execute function give_back())");
  app.sql("insert into returned values (1)");
  CHECK(take() == Commits{"t(1>) ~tline(5,1>)"});
  CHECK(app.number("select count(*) from remark") == 1);
  CHECK_THROWS_WITH(app.sql("delete from remark"),
                    Contains("cannot DELETE table public.remark: it is a read-only copy"));
  CHECK_THROWS_WITH(app.sql("truncate diary"), Contains("read-only copy"));

  change("create table tally (n int)");
  CHECK_THROWS_WITH(app.sql("insert into tally values (1)"), Contains("it has no key"));
}

TEST_CASE_METHOD(WritableCopy, "what the source's triggers change without a row that travels is refused", "[writes]") {
  change(R"(
    create table t (id int primary key, skips bool) partition by range (id);
    create table t_all partition of t default;
    create table tcount (id int primary key, n int);
    create table tform (id int primary key);
    create table diary (id int);
    create function count_up() returns trigger language plpgsql as $$ begin
      update public.tcount set n = n + 1; return null; end $$;
    create function "É"() returns trigger language plpgsql as $$ begin
      if new.id < 10 then update public.tcount set n = n + 1; elsif new.id < 20 then insert into public.diary values (1); end if;
      if new.skips then new := null; end if;
      return new; end $$;
    create trigger "A" before insert on t for each row execute function "É"();
    create trigger "B" after insert on t for each row execute function count_up();
    create trigger "é" after insert or delete on tform execute function count_up();
    create view form as select * from t;
    create function fill_in() returns trigger language plpgsql as $$ begin
      insert into public.t values (new.id, new.skips); return new; end $$;
    create trigger fill_in instead of insert on form for each row execute function fill_in();
    create table loose (id int);
    create trigger count_up after insert on loose for each row execute function count_up())");
  rig.apply(Script().insert({"1", "0"}), "tcount");
  for (const char* table : {"t", "t_all", "form"}) {
    for (const char* rows : {"(1, true)", "(11, true)", "(1, true), (2, false)", "(2, false), (1, true)"}) {
      CAPTURE(table, rows);
      CHECK_THROWS_WITH(app.sql(fmt::format("insert into {} values {}", table, rows)), Contains("then not written"));
    }
  }
  CHECK_THROWS_WITH(app.sql("insert into t values (1), (1) on conflict do nothing"), Contains("then not written"));
  CHECK_THROWS_WITH(app.sql("insert into tform values (1); delete from tform where id = 2"), Contains("wrote no row"));
  CHECK_THROWS_WITH(app.sql("insert into loose values (1)"), Contains("what its triggers and cascades change"));
  CHECK(take().empty());

  app.sql("insert into t values (21, true), (1, false), (22, true); insert into diary values (2)");
  app.sql("insert into tform values (1); delete from tform");
  CHECK(take() == Commits{"~tcount(1,0>1,1) t_all(>1,f) ~tcount(1,1>1,2)",
                          "tform(>1) ~tcount(1,2>1,3) tform(1>) ~tcount(1,3>1,4)"});
}

TEST_CASE_METHOD(WritableCopy, "a trigger that the source will not run is not taken for one that it will", "[writes]") {
  change(R"(
    create table t (id int primary key) partition by range (id);
    create table t_all partition of t default;
    create table tform (id int primary key);
    create table tlog (id int primary key);
    create view log as select * from tlog;
    create function fill_in() returns trigger language plpgsql as $$ begin
      insert into public.tlog values (new.id); return new; end $$;
    create trigger fill_in instead of insert on log for each row execute function fill_in();
    create function note() returns trigger language plpgsql as $$ begin
      insert into public.log values (new.id); return null; end $$;
    create trigger note after insert on tform for each row execute function note();
    create function note_statement() returns trigger language plpgsql as $$ begin
      insert into public.tlog values (0); return null; end $$;
    create trigger note after insert on t execute function note_statement())");
  app.sql("create table own (id int); create trigger mine after insert on own for each row execute function note()");
  CHECK_THROWS_WITH(app.sql("insert into own values (1)"), Contains("cannot tell the trigger mine on public.own"));
  app.sql("insert into tform values (2)");
  app.sql("insert into t values (3)");
  CHECK(take() == Commits{"tform(>2) ~tlog(>2)", "t_all(>3) tlog(>0)"});
}

TEST_CASE_METHOD(WritableCopy, "a row's changes come in the order in which they were made", "[writes]") {
  change("create table t (id int primary key, n int)");
  app.sql(R"(
    create function flip() returns trigger language plpgsql as $$ begin
      update public.t set n = 1 - n where id <> new.id; return new; end $$;
    create trigger "Early" before insert on t for each row when (new.id = 2) execute function flip();
    create trigger late after update on t for each row when (new.id = 1 and pg_trigger_depth() = 0) execute function flip();
    create function revive() returns trigger language plpgsql as $$ begin
      insert into public.t values (old.id, old.n); return null; end $$;
    create trigger "Revive" after delete on t for each row execute function revive())");
  const std::string mode = GENERATE("deferred", "immediate");
  const auto commit = [&](const std::string& statement) {
    app.sql(fmt::format("begin; set constraints all {}; {}; commit", mode, statement));
    return take();
  };
  CHECK(commit("insert into t values (1, 0), (2, 1)") == Commits{"t(>1,0) t(1,0>1,1) t(>2,1)"});
  CHECK(commit("update t set n = 0") == Commits{"t(1,1>1,0) t(2,1>2,0) t(2,0>2,1)"});
  CHECK(commit("delete from t where id = 1") == Commits{"t(1,0>) t(>1,0)"});
}

TEST_CASE_METHOD(WritableCopy, "a change that meets a local row is taken back, and the transaction goes on",
                 "[writes]") {
  change("create table t (id int primary key, mail text unique)");
  app.sql("insert into t values (1, 'a')");
  Script keys;
  const std::vector<Row> wanted = {keys.pack({"1", kSame}), keys.pack({"2", kNull}), keys.pack({"3", kNull})};
  rig.transaction([&](DatabaseTarget&) {
    CHECK_FALSE(writes().try_apply(view("t"), Script().insert({"3", "c"}).insert({"2", "a"}).changes()));
    CHECK_FALSE(writes().try_apply(view("t"), Script().insert({"1", "z"}).changes()));
    CHECK_FALSE(writes().try_apply(view("t"), Script().update({"3", "c"}).changes()));
    CHECK(writes().try_apply(view("t"), Script().insert({"2", "b"}).changes()));
    CHECK(writes().read_rows(view("t"), wanted).size() == 2);
  });
  CHECK(rig.rows() == std::vector<Cells>{{"1", "a"}, {"2", "b"}});
}

TEST_CASE_METHOD(WritableCopy, "the sink's locks give way to an application that has the other order", "[writes]") {
  change("create table t (id int primary key, n int); create table tb (id int primary key, n int)");
  rig.apply(Script().insert({"1", "0"}));
  rig.apply(Script().insert({"1", "0"}), "tb");
  Script keys;
  const std::vector<Row> wanted = {keys.pack({"1", kSame})};
  Session watcher(rig.database());
  app.sql("set deadlock_timeout = '10s'; begin; update tb set n = 1");
  auto rest = std::async(std::launch::async, [&] {
    eventually([&] { return watcher.number("select count(*) from pg_locks where not granted") > 0; },
               "the sink to wait");
    app.sql("update t set n = 1; commit");
  });
  rig.transaction([&](DatabaseTarget&) {
    writes().lock_rows(view("t"), wanted);
    writes().lock_rows(view("tb"), wanted);
    CHECK(writes().take_commits(SIZE_MAX).commits.size() == 1);
    rest.get();
    CHECK_THROWS_WITH(app.sql("select from t for update nowait"), Contains("could not obtain lock"));
  });
}

TEST_CASE_METHOD(WritableCopy, "the journal gives its entries in the order of their bytes", "[writes]") {
  CHECK(writes().read_journal("", "z", 100).empty());
  std::vector<JournalEntry> entries;
  for (int i = 0; i < 256; ++i) entries.push_back({"k" + std::string(1, static_cast<char>(i)), std::string(8, '\0')});
  rig.transaction([&](DatabaseTarget&) { writes().write_journal(entries); });
  rig.transaction([&](DatabaseTarget&) {
    writes().write_journal(std::vector<JournalEntry>{{"k\x01", std::nullopt}, {"k\xff", ""}, {"l", "beyond"}});
  });
  rig.close();
  const std::vector<JournalEntry> all = writes().read_journal("k", "l", SIZE_MAX);
  REQUIRE(all.size() == 255);
  CHECK(all[0].value == entries[0].value);
  CHECK(all[1].key == "k\x02");
  CHECK(all.back().value == "");
  CHECK(writes().read_journal("k", "l", 0).size() == 1);
  CHECK(writes().read_journal("k", "l", 1000).size() == 100);
}

TEST_CASE_METHOD(WritableCopy, "the journal compresses its values, and bounds a read by their full size", "[writes]") {
  const std::vector<JournalEntry> entries{
      {"a", std::string(100'000, 'a')}, {"b", std::string(100'000, 'b')}, {"c", std::string(9'000'000, 'c')}};
  rig.transaction([&](DatabaseTarget&) { writes().write_journal(entries); });
  const std::vector<JournalEntry> all = writes().read_journal("a", "z", SIZE_MAX);
  CHECK(std::ranges::equal(all, entries, {}, &JournalEntry::value, &JournalEntry::value));
  CHECK(writes().read_journal("a", "z", 50'000).size() == 1);

  const std::string journal = app.sql("select oid::regclass from pg_class where relname ~ '^journal_[^_]*$'");
  CHECK(app.number("select length(value) from " + journal + " where key = 'a'") < 1000);
  app.sql("update " + journal + " set value = substr(value, 2) where key = 'a'");
  CHECK_THROWS_WITH(writes().read_journal("a", "z", SIZE_MAX), Contains("is damaged"));
}

TEST_CASE_METHOD(WritableCopy, "a sequence gives the values of its block and no others", "[writes]") {
  change("create table t (id serial primary key); create table other (id serial primary key); create sequence loose");
  const std::string insert = "insert into t default values returning id";
  CHECK_THROWS_WITH(app.sql(insert), Contains("reached maximum value"));
  CHECK_THROWS_WITH(app.sql("select nextval('loose')"), Contains("reached maximum value"));
  CHECK(app.number("select nextval('other_id_seq')") == 1);
  REQUIRE(writes().wanted_blocks().size() == 1);
  const std::string key = writes().wanted_blocks().front();
  CHECK_THAT(rig.target().warnings().at(0), Contains("t_id_seq\" has no value left"));

  add_block(key, 101, 104);
  CHECK(app.number(insert) == 101);
  rig.transaction([&](DatabaseTarget& target) { target.set_sequences({{key, 5000}}); });
  change("alter sequence t_id_seq as bigint cycle; alter sequence t_id_seq rename to numbers");
  rig.close();
  CHECK(app.number(insert) == 102);
  CHECK(writes().wanted_blocks().empty());
  CHECK(app.number(insert) == 103);
  CHECK(writes().wanted_blocks().size() == 1);

  // The open transaction keeps the next block waiting.
  CHECK(app.number("begin; " + insert) == 104);
  add_block(key, 201, 300);
  CHECK_THROWS_WITH(app.sql(insert), Contains("reached maximum value"));
  app.sql("rollback");
  CHECK(writes().wanted_blocks().empty());
  CHECK(app.number(insert) == 201);

  rig.transaction([&](DatabaseTarget&) { writes().forget_blocks(); });
  CHECK_THROWS_WITH(app.sql(insert), Contains("reached maximum value"));
  rig.close();
  CHECK_THROWS_WITH(teardown_postgres_target(rig.options()), Contains("has not answered"));
  CHECK(take().size() == 4);
  rig.close();
  teardown_postgres_target(rig.options());
  CHECK(app.number(insert) == 5001);
  CHECK(app.number("select nextval('loose')") > 0);
  CHECK(app.sql("select to_regnamespace('fanlog') is null") == "t");
}

TEST_CASE_METHOD(WritableCopy, "an identity that counts down has blocks too", "[writes]") {
  change("create table t (id bigint generated always as identity (increment -2) primary key)");
  add_block(writes().wanted_blocks().at(0), -11, -13);
  CHECK(app.sql("insert into t select from generate_series(1, 2) returning id") == "-11\n-13");
  CHECK_THROWS_WITH(app.sql("insert into t default values"), Contains("reached minimum value"));
}

TEST_CASE_METHOD(WritableCopy, "a capture trigger that somebody has disabled is noticed and made again", "[writes]") {
  change("create table t (id int primary key)");
  rig.close();
  rig.target().records();
  CHECK_FALSE(rig.target().awaits_reshape());
  app.sql("alter table t disable trigger user");
  CHECK_THROWS_WITH(writes().wanted_blocks(), Contains("dropped or disabled"));
  rig.close();
  rig.target().records();
  CHECK(rig.target().awaits_reshape());
  change("");
  app.sql("insert into t values (1)");
  CHECK(take() == Commits{"t(>1)"});
}

TEST_CASE_METHOD(WritableCopy, "a sink without writes adds nothing for them", "[writes]") {
  rules = {};
  change("create table t (id serial primary key)");
  CHECK(app.sql("select count(*) from pg_trigger union all select count(*) from pg_class where relname ~ '^outbox'") ==
        "0\n0");
  CHECK(app.number("insert into t default values returning id") == 1);
  CHECK_FALSE(writes().has_commits());
}

}  // namespace
}  // namespace fanlog::test
