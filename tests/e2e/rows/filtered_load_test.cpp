// Loads for sinks with a `where`, which the source is asked to apply first.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

TEST_CASE_METHOD(SmallTree, "the source leaves out no row that a sink's filter passes", "[load]") {
  const std::vector<std::string> wheres{"small = 70000 or small in (1, -2)",
                                        "not (small > 1 and ratio > 0.5)",
                                        "small < 1.5",
                                        "small not in (1, null) or code is null",
                                        "amount >= 1.50 and amount <> 3",
                                        "code in ('a', 'toolong', 'é')",
                                        "padded = 'a '",
                                        "word > 'B' and word <> 'it''s \\'",
                                        "mood > 'sad'",
                                        "wrapped = 'sad'",
                                        "positive in (-1, 2)",
                                        "day < '2030-01-03' and day > '-infinity'",
                                        "moment >= '2030-01-02 01:00:00.4+01'",
                                        "flag",
                                        "not flag",
                                        "bytes = '\\x31'",
                                        "object < 3",
                                        "object < -1 and object > small",
                                        "large_object < -1",
                                        "bytes <> '\\\\' and bytes like '\\063%'",
                                        "small % 2 = -1 or small % -3 in (1, 2)",
                                        "amount not between symmetric 3 and 1",
                                        "code is distinct from 'a'",
                                        "code like '_' and code not like 'a%'",
                                        "padded like 'a__' or padded like 'b'",
                                        "word like 'éé' escape 'é'"};
  source.sql(R"(
    CREATE TYPE mood AS ENUM ('sad', 'glad', 'calm'); CREATE DOMAIN wrapped AS mood;
    CREATE DOMAIN positive AS int CHECK (VALUE > 0);
    CREATE DOMAIN large_object AS oid;
    CREATE SCHEMA hidden;
    CREATE TABLE hidden.sample (id int, small smallint, ratio real, amount numeric(5, 2), code varchar(2), padded char(3),
      word text COLLATE "C", mood mood, wrapped wrapped, positive positive, day date, moment timestamptz(0), flag bool,
      bytes bytea, object oid, large_object large_object);
    INSERT INTO hidden.sample
    SELECT g, g - 3, g / 7.0, g / 2.0, ('{a,é,B}'::text[])[g], ('{a,b}'::text[])[g], ('{a,B,é}'::text[])[g],
           ('{sad,glad,calm}'::mood[])[g], ('{sad,glad}'::mood[])[g], g, date '2030-01-01' + g - 1,
           timestamptz '2030-01-01 00:00+00' + g * interval '12 hours', g % 2 = 0, g::text::bytea, g, g
    FROM generate_series(1, 7) g;
    INSERT INTO hidden.sample (id) VALUES (8))");
  std::string rules = "tables = ['public.*']\n";
  for (size_t i = 0; i < wheres.size(); ++i) {
    source.sql(fmt::format("CREATE TABLE t{} AS TABLE hidden.sample", i));
    rules += fmt::format("table.'public.t{}'.where = ''' {} '''\n", i, wheres[i]);
  }
  set_sink_rules(rules);
  start_with("");
  for (size_t i = 0; i < wheres.size(); ++i) {
    CAPTURE(wheres[i]);
    // PostgreSQL cannot compare a domain over an enum without a cast.
    const std::string where = wheres[i].starts_with("wrapped") ? "wrapped::mood = 'sad'" : wheres[i];
    CHECK(on_targets(fmt::format("SELECT id FROM t{} ORDER BY id", i)) ==
          source.sql(fmt::format("SELECT id FROM t{} WHERE {} ORDER BY id", i, where)));
  }
  CHECK_THAT(contents_of(tree.log_of("hq")), !Catch::Contains("cannot read"));
}

TEST_CASE("LIKE counts characters as the source's encoding does", "[load]") {
  const auto [encoding, chosen] =
      GENERATE(table<std::string, std::string>({{"SQL_ASCII", "1\n3"}, {"LATIN1", "2\n4"}}));
  SmallTree small(PostgresServer::shared(), target_server(), encoding);
  small.set_sink_rules("table.'public.word'.where = \"text LIKE 'caf__'\"");
  small.start_with(R"(SET client_encoding = 'UTF8'; CREATE TABLE word (id int PRIMARY KEY, text text);
                      INSERT INTO word VALUES (1, 'café'), (2, 'cafés'))");
  small.source.sql("SET client_encoding = 'UTF8'; INSERT INTO word VALUES (3, 'café'), (4, 'cafés')");
  small.tree.wait();
  CHECK(small.source.sql("SELECT id FROM word WHERE text LIKE 'caf__' ORDER BY id") == chosen);
  CHECK(small.on_targets("SELECT id FROM word ORDER BY id") == chosen);
}

TEST_CASE_METHOD(SmallTree, "a filtered load reads by the source's index, and counts the sink's own rows",
                 "[load][slow]") {
  // With the smaller ranges, the rows of the two stores take several.
  const auto [key, range_bytes] =
      GENERATE(table<std::string, int>({{"PRIMARY KEY", 8'000'000}, {"PRIMARY KEY", 600'000}, {"", 600'000}}));
  CAPTURE(key, range_bytes);
  source.sql(fmt::format(R"(
    CREATE TABLE sale (id int {}, store int, body text) WITH (autovacuum_enabled = off);
    CREATE INDEX ON sale (store);
    INSERT INTO sale SELECT g, CASE WHEN g <= 3000 THEN 0 ELSE g / 50 END,
      CASE WHEN g <= 3000 THEN (SELECT string_agg(md5(g || '.' || n), '') FROM generate_series(1, 32) n)
           ELSE repeat('x', 300) END
    FROM generate_series(1, 60000) g;
    ANALYZE sale)",
                         key));
  tree.node("hq").environment = {fmt::format("FANLOG_LOAD_PIECE_BYTES={}", range_bytes)};
  tree.node("pg").settings = "table.'public.sale'.where = 'store = 0'\nmax_rate = '700kB/s'";
  tree.node("lite").settings = "table.'public.sale'.where = 'store = 100'";
  tree.start();
  uint64_t expected = 0;
  eventually(
      [&] {
        const auto status = nlohmann::json::parse(tree.call({"status", "--json"}).out, nullptr, false);
        if (!status.is_object()) return false;
        for (const nlohmann::json& node : status.at("nodes")) {
          if (node.at("name") == "pg" && node.at("load").is_object()) expected = node.at("load").at("rows_expected");
        }
        return expected != 0 || pg.sql("SELECT to_regclass('sale_store_idx') IS NOT NULL") == "t";
      },
      "the load's progress");
  CHECK(expected < 6000);
  tree.wait();
  CHECK(pg.sql("SELECT count(*), max(store) FROM sale") == "3000|0");
  CHECK(lite.sql("SELECT count(*), min(store), max(store) FROM sale") == "50|100|100");

  const auto rows_read = [&] {
    return Session(source).number(
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'sale'");
  };
  eventually([&] { return rows_read() >= 3050; }, "the statistics of the read");
  CHECK(rows_read() < 20'000);
}

}  // namespace
}  // namespace fanlog::test
