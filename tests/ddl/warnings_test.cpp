// What a target cannot build is left out, with a warning that lasts as long as the lack does.
#include <catch2/catch.hpp>

#include "support/text/text.h"
#include "tests/ddl/rig.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

void follow(CapturedSource& source, Follower& target, const std::string& script) {
  source.database.sql(script);
  source.take_events();
  target.reshape(source.catalog);
}

// Creates the source's tables, and runs `inserts` as their load.
void load(const CapturedSource& source, Follower& target, const std::string& inserts) {
  for (const auto& entry : source.catalog.tables()) {
    if (entry.second->table->holds_rows) target.context.loading.insert(entry.first);
  }
  target.reshape(source.catalog);
  target.database.sql("set session_replication_role = replica;" + inserts);
  target.context.loading.clear();
  target.reshape(source.catalog);
}

std::string warnings_of(const Follower& target) { return join(target.reshaper->warnings(), "\n"); }

TEST_CASE("an index or a constraint that the rows break has a warning until it is mended") {
  CapturedSource source(R"(
      create table shelf (id int primary key);
      create table jar (id int primary key, shelf int references shelf, code text unique, n int check (n > 0));
      create index ratio on jar ((1 / n)))");
  Follower target;
  load(source, target, "insert into jar values (1, 9, 'a', 0), (2, 9, 'a', 1)");
  const std::string warnings = warnings_of(target);
  CHECK_THAT(warnings, Contains("foreign key jar_shelf_fkey of \"public\".\"jar\" is NOT VALID") &&
                           Contains("check jar_n_check") && Contains("constraint jar_code_key") &&
                           Contains("index ratio of \"public\".\"jar\" is left out: division by zero"));
  target.reopen();
  CHECK(warnings_of(target) == warnings);

  // Neither a restart nor another change of the table reads its rows again.
  target.database.sql("delete from jar");
  follow(source, target, "alter table jar add more int");
  CHECK(warnings_of(target) == warnings);

  follow(source, target, "drop index ratio");
  CHECK_THAT(warnings_of(target), !Contains("ratio"));
  target.database.sql("alter table jar validate constraint jar_shelf_fkey");
  target.reopen();
  target.reshape(source.catalog);
  CHECK_THAT(warnings_of(target), !Contains("jar_shelf_fkey") && Contains("jar_code_key"));

  load(source, target, "");
  CHECK(warnings_of(target) == "");
  CHECK(difference(inventory(source.database), inventory(target.database)) == "");
  CHECK_THROWS_WITH(
      load(source, target, "alter table jar drop constraint jar_pkey; insert into jar (id) values (1), (1)"),
      Contains("jar_pkey"));
}

TEST_CASE("a partition whose index cannot be built keeps its rows as a table of its own") {
  CapturedSource source(
      "create table tree (k int unique) partition by list (k); create table leaf partition of tree default");
  Follower target;
  load(source, target, "insert into leaf values (1), (1)");
  CHECK_THAT(warnings_of(target), Contains("leaf_k_key") && Contains("\"tree\" does not show its rows"));
  load(source, target, "delete from leaf");
  CHECK(difference(inventory(source.database), inventory(target.database)) == "");
}

TEST_CASE("a role that is no superuser does without what only a superuser may create") {
  CapturedSource source(R"(
      create operator class small for type int using hash as operator 1 =, function 1 hashint4(int);
      create table bin (n int); create index spread on bin using hash (n small);
      create type suit as enum ('club'); create table card (s suit) partition by hash (s);
      create table hand partition of card for values with (modulus 1, remainder 0))");
  Follower target;
  const std::string role = "plain_" + target.database.name();
  target.database.sql(fmt::format(R"(
      create role {0}; grant all on database {1} to {0}; grant all on schema public, fanlog to {0};
      grant all on fanlog.built to {0})",
                                  role, target.database.name()));
  target.connection->execute("set role " + role);
  target.reshape(source.catalog);
  CHECK_THAT(warnings_of(target), Contains("index spread of \"public\".\"bin\" is left out, as operator family "
                                           "public.small is left out: must be superuser") &&
                                      Contains("\"card\" does not show its rows"));
  target.reopen();
  target.reshape(source.catalog);
  CHECK(target.database.sql("select 'spread'::regclass") == "spread");
}

TEST_CASE("a refresh that fails on the target has a warning until one succeeds") {
  CapturedSource source("create table t (n int); create materialized view ratios as select 6 / n as r from t");
  Follower target;
  load(source, target, "insert into t values (2)");
  target.database.sql("update t set n = 0");
  follow(source, target, "comment on materialized view ratios is 'not a refresh'");
  CHECK(warnings_of(target) == "");
  follow(source, target, "refresh materialized view ratios");
  CHECK_THAT(warnings_of(target), Contains("\"ratios\" has failed, so the view is out of date: division by zero"));
  CHECK(target.database.sql("update t set n = 1; table ratios") == "3");
  follow(source, target, "refresh materialized view ratios");
  CHECK(warnings_of(target) == "");
  CHECK(target.database.sql("table ratios") == "6");
}

}  // namespace
}  // namespace fanlog::test
