#include <catch2/catch.hpp>

#include "sink/postgres/ddl/plan/rewrite_names.h"
#include "tests/ddl/rig.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

// Runs DDL on the source and takes the target through each event. Rewritten tables stay loading.
void migrate(CapturedSource& source, Follower& target, const std::string& script) {
  source.database.sql(script);
  for (const std::string& text : source.take_texts()) {
    const CatalogChange change = source.absorb(text).change;
    target.context.loading.insert(change.rewritten.begin(), change.rewritten.end());
    target.context.loading.merge(target.reshape(source.catalog));
  }
}

void end_loads(const CapturedSource& source, Follower& target) {
  target.context.loading.clear();
  CHECK(target.reshape(source.catalog).empty());
}

std::string differences(const CapturedSource& source, const Follower& target) {
  return difference(inventory(source.database), inventory(target.database));
}

TEST_CASE("rows that are there get the source's values, and users' additions survive") {
  CapturedSource source(R"(
      create domain size as int default 9;
      create table t (id serial primary key, at timestamp, name varchar(5) unique);
      create table tree (k int) partition by list (k); create table leaf partition of tree for values in (1))");
  Follower target;
  target.reshape(source.catalog);
  target.database.sql(R"(
      insert into t values (1, '2031-01-01 12:00', 'a'); insert into tree values (1);
      alter table t add mine text, add soon int; create index my_index on t (mine); create table my_table ();
      alter table tree add mine int; update t set mine = 'kept')");
  const std::string index_file = "select relfilenode from pg_class where relname = 't_name_key'";
  const std::string file_before = target.database.sql(index_file);
  migrate(source, target, R"(
      set TimeZone = UTC; alter table t alter at type timestamptz, alter name type text;
      alter table t add tier text not null default 'early', add soon int default 3, add s size default null;
      alter table t alter tier set default 'late'; alter table t rename name to title; alter table t rename to u;
      alter table tree add n int default 7; create table other partition of tree default)");
  CHECK(target.context.loading.empty());
  CHECK(target.database.sql("set TimeZone = UTC; table u") == "1|2031-01-01 12:00:00+00|a|kept|3|early|");
  CHECK(target.database.sql("select k, n from tree") == "1|7");
  CHECK(target.database.sql(index_file) == file_before);
  CHECK(target.database.sql("select 'my_index'::regclass, 'my_table'::regclass") == "my_index|my_table");

  source.database.sql("select setval('t_id_seq', 400)");
  target.reshaper->set_sequences(pg_source::catalog::read_sequences(source.connection));
  CHECK(target.database.sql("select nextval('t_id_seq')") == "401");

  CHECK_THROWS_WITH(migrate(source, target, "alter table u add mine text"), Contains("a column of its own"));
  target.database.sql("alter table u rename mine to ours; create view my_view as select title from u");
  CHECK_THROWS_WITH(migrate(source, target, "drop table u"), Contains("table public.u") && Contains("my_view"));
  target.database.sql("drop view my_view");
  target.reshape(source.catalog);
  CHECK(target.database.sql("select to_regclass('u') is null") == "t");
}

TEST_CASE("a table that exists is used if it is empty and fits, and else only on request") {
  const std::string scheme = R"(
      create type mood as enum ('low');
      create table t (id int generated always as identity primary key, m mood check (m is not null), n serial);
      create index on t (m); create table u (t int references t);
      create table tree (k int primary key) partition by list (k); create table leaf partition of tree default;)";
  CapturedSource source(scheme);
  Follower target;
  target.database.sql(scheme +
                      "alter index t_m_idx rename to mine; alter table u rename constraint u_t_fkey to my_key");

  SECTION("empty") {
    target.context.loading = {source.table("t").id, source.table("leaf").id};
    CHECK(target.reshape(source.catalog).empty());
    CHECK_FALSE(target.reshaper->is_bare(source.table("t").id));
    end_loads(source, target);
    CHECK(differences(source, target) == "");
    migrate(source, target, "drop table t, u; drop type mood");
    CHECK(target.database.sql("select 'mood'::regtype") == "mood");

    Follower second(target.database, "second");
    CHECK_THROWS_WITH(second.reshape(source.catalog), Contains("the sink copy already writes"));
  }
  SECTION("with rows or other columns") {
    target.database.sql("insert into t (m) values ('low')");
    CHECK_THROWS_WITH(target.reshape(source.catalog), Contains("public.t") && Contains("`fanlog reload copy`"));
    target.database.sql("delete from t; alter table t drop m, alter n type text");
    CHECK_THROWS_WITH(target.reshape(source.catalog), Contains("without the column m"));
    target.database.sql("insert into t (n) values ('no number')");
    target.context.may_overwrite = true;
    target.context.loading = target.reshape(source.catalog);
    CHECK(target.context.loading == std::set{source.table("t").id});
    target.database.sql("delete from t");
    end_loads(source, target);
    CHECK(differences(source, target) == "");
  }
}

TEST_CASE("rows that are out of date stop no change") {
  CapturedSource source(R"(
      create table t (id text primary key, n int, kind text check (kind <> ''));
      create table tree (k int, v text) partition by list (k); create table rest partition of tree default;
      create table child (t int))");
  Follower target;
  target.reshape(source.catalog);
  target.database.sql(
      "insert into t values ('a', null, 'x'), ('b', 0, 'x'); insert into child values (1);"
      "insert into tree values (1, 'a'), (1, 'b')");
  migrate(source, target, R"(
      alter table t alter id type int using length(id);
      alter table t alter n set not null, add check (n > 0), add unique (kind), add token uuid not null default gen_random_uuid(),
        add serial int generated always as identity, add ratio int generated always as (1 / n) stored;
      alter table child add foreign key (t) references t;
      alter table tree alter v type int using 0; alter table tree add primary key (k), add check (k > 1);
      create table leaf partition of tree for values in (1))");
  CHECK(target.context.loading == std::set{source.table("t").id, source.table("rest").id});
  target.reopen();
  target.reshape(source.catalog);
  target.database.sql(
      "delete from t; delete from tree; insert into t (id, n, token, serial) values (1, 1, gen_random_uuid(), 1)");
  end_loads(source, target);
  CHECK(differences(source, target) == "");

  target.database.sql("drop table child");
  target.reopen();
  CHECK(target.reshape(source.catalog) == std::set{source.table("child").id});
}

// Not among the cases, as no statement gives a new table the bare NULL that this default is then spelled with.
TEST_CASE("a default of a composite type gains a field with the type") {
  CapturedSource source("create type pair as (n int, t text); create table t (p pair default row(1, 'a'))");
  Follower target;
  target.reshape(source.catalog);
  migrate(source, target, "alter type pair add attribute more int");
  CHECK(differences(source, target) == "");
}

TEST_CASE("rules rename what they can, and leave out what cannot hold") {
  CapturedSource source(R"(
      create type mood as enum ('low'); create type unused as enum ();
      create function half(int) returns int immutable language sql return $1 / 2;
      create table region (id int primary key); create table shop (id int primary key); create table hidden (id int primary key);
      create table orders (id serial, card text, zone int check (zone > 0) references region, m mood default 'low',
                           shop int references shop, hidden int references hidden, part int generated always as (half(zone)) stored,
                           tail text generated always as (right(card, 4)) stored, primary key (id) include (card));
      create index on orders (half(zone)); create index on orders (card); create view cards as select card from orders;
      create table tree (k int primary key) partition by list (k); create table leaf partition of tree default)");
  Follower target;
  target.rules = {
      .tables = {"public.orders", "public.region", "public.shop", "public.leaf"},
      .table_rules = {{"public.orders",
                       {.rename = "sales", .exclude_columns = {"card"}, .rename_columns = {{"zone", "Area"}}}},
                      {"public.region", {.rename_columns = {{"id", "zone"}}}},
                      {"public.shop", {.where = "id = 1"}}},
      .rename_schemas = {{"public", "hq"}}};
  target.reshape(source.catalog);
  const std::string objects = inventory(target.database);
  CHECK_THAT(objects, Contains("CHECK ((\"Area\" > 0))") &&
                          Contains("FOREIGN KEY (\"Area\") REFERENCES hq.region(zone)") &&
                          Contains("sales_half_idx ON hq.sales USING btree (hq.half(\"Area\"))") &&
                          Contains("nextval('hq.sales_id_seq'::regclass)") && Contains("'low'::hq.mood") &&
                          Contains("ON hq.sales USING btree (id)") && Contains("leaf_pkey"));
  for (const char* absent : {"card", "tail", "unused", "hq.tree", "hq.hidden", "REFERENCES hq.shop", "public."}) {
    CHECK_THAT(objects, !Contains(absent));
  }

  target.database.sql("insert into hq.region values (1)");
  target.rules.tables = {"public.orders"};
  target.rules.table_rules["public.orders"].exclude_columns.clear();
  CHECK(target.reshape(source.catalog) == std::set{source.table("orders").id});
  migrate(source, target, "alter table region add name text; drop table shop cascade");
  CHECK(target.database.sql("table hq.region; select count(*) from hq.shop") == "1\n0");
  target.rules.tables.emplace_back("public.region");
  CHECK(target.reshape(source.catalog).contains(source.table("region").id));
  CHECK(target.database.sql("table hq.region") == "1|");
}

TEST_CASE("sinks share schemas, types and functions") {
  CapturedSource source(
      "create schema s; create type s.mood as enum ('low'); create table s.a (m s.mood); create table s.b (m s.mood)");
  Follower first("first");
  Follower second(first.database, "second");
  first.rules.tables = {"*.a"};
  second.rules.tables = {"*.b"};
  for (const char* script :
       {"", "alter type s.mood add value 'high'; alter type s.mood rename value 'low' to 'down'",
        "alter type s.mood rename to temper", "alter schema s rename to z", "drop schema z cascade"}) {
    INFO(script);
    source.database.sql(script);
    source.take_events();
    first.reshape(source.catalog);
    second.reshape(source.catalog);
    CHECK(differences(source, first) == "");
  }
  Reshaper::teardown(*first.connection, "first");
  CHECK(first.database.sql("select to_regclass('fanlog.built')") == "fanlog.built");
  Reshaper::teardown(*first.connection, "second");
  CHECK(first.database.sql("select to_regclass('fanlog.built')") == "");
}

TEST_CASE("no trigger fires on the sink's rows, and no function lends out its rights") {
  CapturedSource source(R"(
      create table t (n int);
      create function bump() returns trigger security definer language plpgsql as 'begin new.n := new.n + 1; return new; end';
      create trigger a before insert on t for each row execute function bump(); alter table t enable always trigger a;
      create trigger r before insert on t for each row execute function bump(); alter table t enable replica trigger r)");
  Follower target;
  target.reshape(source.catalog);
  CHECK(target.connection->execute("insert into public.t values (1) returning n").integer() == 1);
  CHECK(target.database.sql("select has_function_privilege('public', 'bump()', 'execute')") == "f");
}

TEST_CASE("rewriting names tells columns from other names") {
  const ddl::NameChanges names{.paths = {{{"s", "t"}, {"x", "y"}}},
                               .columns = {{"zone", "a"}, {"lower", "b"}, {"year", "c"}, {"text", "d"}, {"Q\"", "e"}}};
  const auto [sql, expected] = GENERATE(table<std::string, std::string>({
      {"lower(lower)", R"(lower("b"))"},
      {"(zone)::timestamp(3) with time zone", R"(("a")::timestamp(3) with time zone)"},
      {"EXTRACT(year FROM year)", R"(EXTRACT(year FROM "c"))"},
      {"(text = 'text zone'::text)", R"(("d" = 'text zone'::text))"},
      {R"(("Q""" > s.t(zone => (zone).zone)))", R"(("e" > "x"."y"(zone => ("a").zone)))"},
      {"nextval('s.t'::regclass) || 's.t'::text", R"(nextval('"x"."y"'::regclass) || 's.t'::text)"},
      {"FUNCTION s.t() AS $f$ s.t ' $f$ s.t", R"(FUNCTION "x"."y"() AS $f$ s.t ' $f$ "x"."y")"},
  }));
  CHECK(ddl::rewrite_names(sql, names) == expected);
}

}  // namespace
}  // namespace fanlog::test
