#include "origin/postgres/catalog/change_text.h"

#include <algorithm>
#include <catch2/catch.hpp>

#include "support/text/text.h"
#include "tests/ddl/rig.h"

namespace fanlog::test {
namespace {

// Runs the script, and gives the texts of all objects that it changed, in alphabetical order.
std::string told_of(CapturedSource& source, const std::string& script) {
  const Catalog before = source.catalog;
  source.database.sql(script);
  source.take_events();
  source.read_catalog();
  std::vector<std::string> lines;
  for (const std::string& key : source.catalog.definitions().differing_keys(before.definitions())) {
    lines.push_back(pg_source::catalog::change_text(before.definitions().get(key).get(),
                                                    source.catalog.definitions().get(key).get()));
  }
  std::erase(lines, "");
  std::sort(lines.begin(), lines.end());
  return join(lines, "; ");
}

TEST_CASE("a change of definitions is told by the names of what changed") {
  CapturedSource source("create table t (id int primary key, note text, at date); create type mood as enum ('sad')");
  const std::vector<std::pair<std::string, std::string>> steps{
      {"create index t_at on t (at)", "altered table public.t: added index t_at"},
      {"alter index t_at rename to by_day", "altered table public.t: renamed index t_at to by_day"},
      {"alter table t rename at to day", "altered table public.t: renamed column at to day"},
      {"drop index by_day", "altered table public.t: dropped index by_day"},
      {"alter table t add n int, drop day", "altered table public.t: dropped column day, added column n integer"},
      {"alter table t alter n type bigint", "altered table public.t: set type of column n to bigint"},
      {"alter table t alter n set default 7, alter n set not null",
       "altered table public.t: set default of column n to 7, set NOT NULL of column n"},
      {"alter table t alter n drop default", "altered table public.t: dropped default of column n"},
      {"alter table t add constraint small check (n < 9)", "altered table public.t: added constraint small"},
      {"alter table t enable row level security; create policy mine on t using (true)",
       "altered table public.t: added policy mine, set row security"},
      {"grant select on t to public", "altered table public.t: set privileges"},
      {"comment on table t is 'words'", "altered table public.t: set comment"},
      {"alter table t rename to u", "altered table public.u: renamed from public.t"},
      {"alter type mood add value 'glad'", "altered enum type public.mood: added value glad"},
      {"create schema s; create sequence s.q", "new schema s; new sequence s.q"},
      {"create function f(int) returns int return 1", "new function public.f(integer)"},
      {"create or replace function f(int) returns int return 2",
       "altered function public.f(integer): changed definition"},
      {"drop function f", "dropped function public.f(integer)"},
      {"create materialized view m as select id from u", "new materialized view public.m"},
      {"refresh materialized view m", ""},
      {"drop table u cascade", "dropped materialized view public.m; dropped table public.u"}};
  for (const auto& [script, text] : steps) {
    INFO(script);
    CHECK(told_of(source, script) == text);
  }
}

}  // namespace
}  // namespace fanlog::test
