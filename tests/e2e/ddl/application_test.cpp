// A real application's migrations, and real ORMs' queries. `tools/dev test --application` fetches them and runs these.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <cstdlib>
#include <sstream>

#include "tests/e2e/rig/seeds.h"
#include "tests/harness/paths.h"

namespace fanlog::test {
namespace {

std::string application_python() {
  const char* chosen = std::getenv("FANLOG_APPLICATION_PYTHON");
  return chosen != nullptr ? chosen : source_dir() / "build/application/bin/python";
}

// Runs steps of tests/application/wagtail_site.py as the role `wagtail`.
void run_wagtail(const Database& database, const Tree::Words& steps) {
  Command command{
      .words = {application_python(), source_dir() / "tests/application/wagtail_site.py", database.url("wagtail")}};
  command.words.insert(command.words.end(), steps.begin(), steps.end());
  output_of(command);
}

int64_t count_tables(const Database& database) {
  return Session(database).number("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'");
}

void migrate_wagtail(const std::string& ddl) {
  PostgresServer sources;
  SmallTree small(sources);
  small.source.sql(R"(CREATE ROLE wagtail LOGIN REPLICATION; ALTER DATABASE :"DBNAME" OWNER TO wagtail;
                      ALTER SCHEMA public OWNER TO wagtail)");
  small.tree.add_origin("hq", small.source.url(ddl == "poll" ? "wagtail" : "postgres")).settings =
      "ddl = \"" + ddl + '"';
  small.tree.start();
  small.tree.wait();
  CHECK(small.source.sql("SELECT EXISTS (TABLE pg_event_trigger)") == (ddl == "poll" ? "f" : "t"));

  run_wagtail(small.source, {"forward", "edit"});
  require_copies_equal_or_halt(small);
  const int64_t tables = count_tables(small.pg);
  CHECK(tables > 50);
  CHECK(small.on_targets("SELECT count(*) FROM wagtailcore_page WHERE title LIKE '%(revised)'") == "5");

  run_wagtail(small.source, {"back"});
  require_copies_equal_or_halt(small);
  CHECK(count_tables(small.pg) == 1);

  run_wagtail(small.source, {"forward", "edit"});
  require_copies_equal_or_halt(small);
  CHECK(count_tables(small.pg) == tables);
}

TEST_CASE("Wagtail migrates forward, back and forward again", "[.][application]") {
  SECTION("triggers") { migrate_wagtail("triggers"); }
  SECTION("poll") { migrate_wagtail("poll"); }
}

std::string orm_answers(const std::string& orm, const std::string& url) {
  return output_of({.words = {application_python(), source_dir() / "tests/application/orm_answers.py", orm, url}});
}

// Returns the questions to which the answers differ.
std::string wrong_answers(const std::string& expected, const std::string& given) {
  std::istringstream lines(expected);
  std::string wrong;
  for (std::string line; std::getline(lines, line);) {
    if (!contains('\n' + given + '\n', '\n' + line + '\n')) wrong += line.substr(0, line.find(": ")) + '\n';
  }
  return wrong;
}

TEST_CASE("Django and SQLAlchemy give the source's answers on a native SQLite copy", "[.][application]") {
  SmallTree small;
  small.tree.remove("pg");
  small.tree.node("lite").settings = "sqlite_types = 'native'";
  small.tree.add_sink("alchemy", "hub", small.sqlite_file("alchemy").url()).settings = "sqlite_types = 'sqlalchemy'";
  small.tree.add_sink("mixed", "hub", small.sqlite_file("mixed").url()).settings =
      "sqlite_types = 'native'\ntable.'public.sale'.sqlite_types = { sold_at = 'sqlalchemy' }";
  const auto insert = [](int first, int last) {
    return fmt::format(R"(
      INSERT INTO sale SELECT n, (ARRAY[100, 9.99, -0.10, n * 1.07, n * 31.9])[n % 5 + 1], n * 0.125, n % 3 = 0,
        date '2031-01-01' + n, time '09:00' + n * interval '0.25 s', timestamp '2031-01-01' + n * interval '0.25 s',
        timestamptz '2031-01-01Z' + n * interval '6 h' + n % 4 * interval '0.25 s', md5(n::text)::uuid,
        jsonb_build_object('size', n % 12), ARRAY['a b', n::text] FROM generate_series({}, {}) n)",
                       first, last);
  };
  small.start_with(R"(CREATE TABLE sale (id int PRIMARY KEY, price numeric(10,2), weight numeric, paid bool, day date,
                        opens time, booked timestamp, sold_at timestamptz, token uuid, doc jsonb, tags text[]);)" +
                   insert(1, 100));
  small.source.sql(insert(101, 200));
  small.tree.wait();

  const std::string django = orm_answers("django", small.source.url());
  REQUIRE(std::ranges::count(django, '\n') > 70);
  CHECK(wrong_answers(django, orm_answers("django", small.lite.url())) == "");
  const std::string alchemy = orm_answers("sqlalchemy", small.source.url());
  REQUIRE(std::ranges::count(alchemy, '\n') > 70);
  CHECK(wrong_answers(alchemy, orm_answers("sqlalchemy", small.sqlite_file("alchemy").url())) == "");
  // SQLAlchemy misses whole seconds in Django's form, and only those.
  CHECK(wrong_answers(alchemy, orm_answers("sqlalchemy", small.sqlite_file("mixed").url())) ==
        "opens exact 09:00:02\nopens lt 09:00:02\nopens gte 09:00:02\nbooked exact 2031-01-01 00:00:02\n"
        "booked lt 2031-01-01 00:00:02\nbooked gte 2031-01-01 00:00:02\n");
}

}  // namespace
}  // namespace fanlog::test
