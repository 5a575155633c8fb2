// Loads that pass the source's binary COPY through, and the parallel work at both of their ends.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <future>
#include <regex>
#include <set>
#include <sstream>
#include <utility>

#include "tests/e2e/rig/lock_waiter.h"
#include "tests/e2e/rig/small_tree.h"
#include "tests/harness/temp_dir.h"

namespace fanlog::test {
namespace {

using Catch::Contains;
using TableNames = std::set<std::string>;

std::string shared_server_log() {
  const std::filesystem::path data = PostgresServer::shared().admin().sql("SHOW data_directory");
  return contents_of(data.parent_path() / "log");
}

// A tree with only the PostgreSQL sink. Its source logs every statement, which shows how each table was read.
struct BinaryTree : SmallTree {
  explicit BinaryTree(const std::string& encoding = "UTF8")
      : SmallTree(PostgresServer::shared(), target_server(), encoding) {
    tree.remove("lite");
    source.sql(fmt::format("ALTER DATABASE {} SET log_statement = 'all'", source.sql("SELECT current_database()")));
  }

  // The tables that were read since the last call, by a COPY in which `pattern` is found.
  TableNames take_tables_read_with(const std::string& pattern) {
    const std::string log = shared_server_log();
    std::istringstream lines(log.substr(std::exchange(log_taken, log.size())));
    const std::regex copy(R"(copy \(select .* from only public\.(\w+))");
    TableNames names;
    std::smatch found;
    for (std::string line; std::getline(lines, line);) {
      if (contains(line, pattern) && std::regex_search(line, found, copy)) names.insert(found[1]);
    }
    return names;
  }
  TableNames take_tables_read_in_binary() { return take_tables_read_with("to stdout (format binary)"); }

  void require_equal_copy() const {
    tree.wait();
    require_equal(source, pg);
  }

  size_t log_taken = shared_server_log().size();
};

TEST_CASE("only types that mean the same on both servers pass through in binary", "[load]") {
  BinaryTree small("LATIN1");
  small.start_with(R"(
    SET client_encoding = 'UTF8';
    CREATE TYPE mood AS ENUM ('süß', 'sour');
    CREATE DOMAIN price AS numeric(8,2) CHECK (VALUE > 0);
    CREATE TYPE pair AS (a int, b mood);
    CREATE TABLE portable (
      gone int, id int PRIMARY KEY, yes bool, raw bytea, small int2, big int8, single real, twice float8, amount numeric,
      words text, padded char(4), short varchar(9), doc json, tree jsonb, day date, clock time, zoned timetz,
      moment timestamp, instant timestamptz, span interval, name uuid, host inet, net cidr, mac macaddr, mac8 macaddr8,
      bits bit(3), more varbit, ids int4range, days daterange, grid int[], tags text[], feeling mood, cost price,
      next int GENERATED ALWAYS AS (id + 1) STORED);
    ALTER TABLE portable DROP gone;
    INSERT INTO portable VALUES (
      1, true, '\x00ff5c', -32768, 9223372036854775807, '-0', 'NaN', '1.500', E'é\t\\N\n', 'ä', '', '{"a" : "ö"}',
      '{"b": [1.0]}', '4000-01-01 BC', '24:00', '01:02+05:30', '-infinity', '2020-01-01 00:00+01', '1 mon -2 days 3 us',
      gen_random_uuid(), '::1/64', '10.0.0.0/8', '08:00:2b:01:02:03', '08:00:2b:01:02:03:04:05', '101', '', 'empty',
      '[2020-01-01,)', '[0:1][2:2]={{1},{NULL}}', '{ü,"",NULL}', 'süß', 1.5);
    INSERT INTO portable (id, amount) VALUES (2, 'Infinity');
    CREATE TABLE keyless AS SELECT repeat(md5(g::text), CASE g WHEN 5 THEN 100000 ELSE 1 END) FROM generate_series(1, 9) g;
    CREATE TABLE with_money AS SELECT 1.5::money;
    CREATE TABLE with_class AS SELECT 'portable'::regclass;
    CREATE TABLE with_moods AS SELECT '{sour}'::mood[];
    CREATE TABLE with_prices AS SELECT '{1.5}'::price[];
    CREATE TABLE with_pair AS SELECT '(1,sour)'::pair AS pair)");
  small.require_equal_copy();
  CHECK(small.take_tables_read_in_binary() == TableNames{"keyless", "portable"});
}

TEST_CASE_METHOD(BinaryTree, "a rule that changes rows or values keeps a load from passing through", "[load]") {
  tree.node("pg").settings = R"(
    [sink.pg.table."public.sale"]
    where = "id = 1"
    [sink.pg.table."public.line"]
    follow = "public.sale"
    [sink.pg.table."public.masked"]
    mask = { note = "hash" }
    [sink.pg.table."public.narrow"]
    rename = "slim"
    exclude_columns = ["note"]
    rename_columns = { tag = "label" })";
  start_with(R"(
    CREATE TABLE sale (id int PRIMARY KEY); INSERT INTO sale VALUES (1), (2);
    CREATE TABLE line (id int PRIMARY KEY, sale int REFERENCES sale); INSERT INTO line VALUES (10, 1), (20, 2);
    CREATE TABLE masked (id int PRIMARY KEY, note text); INSERT INTO masked VALUES (1, 'SECRET');
    CREATE TABLE narrow (id int PRIMARY KEY, note text, tag text); INSERT INTO narrow VALUES (1, 'SECRET', 'kept'))");
  CHECK(take_tables_read_in_binary() == TableNames{"narrow"});
  CHECK(pg.sql("TABLE sale") == "1");
  CHECK(pg.sql("TABLE line") == "10|1");
  CHECK(pg.sql("SELECT id FROM masked WHERE note NOT LIKE '%SECRET%'") == "1");
  CHECK(pg.sql("SELECT *, label FROM slim") == "1|kept|kept");
}

TEST_CASE_METHOD(BinaryTree, "a table whose column has another type on the target is loaded as text", "[load]") {
  start_with("CREATE TABLE item (id int PRIMARY KEY, size int8); INSERT INTO item VALUES (1, 7)");
  CHECK(take_tables_read_in_binary() == TableNames{"item"});
  pg.sql("ALTER TABLE item ALTER size TYPE text; UPDATE item SET size = 'old'");
  tree.run({"reload", "pg", "--table", "item"});
  tree.wait();
  CHECK(pg.sql("TABLE item") == "1|7");
  CHECK_THAT(contents_of(tree.log_of("pg")), Contains("again as text"));
}

TEST_CASE_METHOD(BinaryTree, "ranges that several connections read resume after a kill, while keys change", "[load]") {
  const std::string extra_type = GENERATE("int", "money");
  CAPTURE(extra_type);
  tree.node("hq").environment = {"FANLOG_LOAD_PIECE_BYTES=100000"};
  start_with(fmt::format(R"(
    CREATE TYPE side AS ENUM ('up', 'down');
    CREATE TABLE item (extra {}, side side, name text COLLATE "und-x-icu", at timestamptz, PRIMARY KEY (side, name, at));
    INSERT INTO item SELECT g, side, name, '2020-01-01 00:00:00.000001'::timestamptz + g * interval '1 hour'
    FROM generate_series(1, 3000) g, unnest(enum_range(null::side)) side, unnest('{{a,B,c''}}'::text[]) name)",
                         extra_type));
  require_equal_copy();
  CHECK(take_tables_read_with(" offset ") == TableNames{"item"});

  // The application gets the table's lock as soon as the first range has been read.
  Session gate(source);
  Session application(source);
  gate.query("BEGIN; LOCK item");
  tree.run({"reload", "pg"});
  const std::string load = await_lock_waiter(source, "item");
  auto locked = std::async(std::launch::async, [&] { application.query("BEGIN; LOCK item"); });
  await_lock_waiter(source, "item", load);
  gate.query("COMMIT");
  locked.get();
  eventually(
      [&] {
        return std::regex_search(tree.run({"status", "--json"}), std::regex(R"("rows_loaded": ?25\b)"));
      },
      "the first range");
  tree.kill("hq");
  tree.kill("pg");
  application.query(R"(
    UPDATE item SET side = CASE side WHEN 'up' THEN 'down' ELSE 'up' END::side, at = at + interval '1 min'
    WHERE at < '2020-01-03'; COMMIT)");
  tree.start();
  require_equal_copy();
  CHECK_THAT(contents_of(tree.log_of("pg")), Contains("resuming the load of public.item after 25 rows"));
  CHECK(take_tables_read_in_binary().size() == (extra_type == "int" ? 1 : 0));
}

TEST_CASE_METHOD(BinaryTree, "a new table's indexes are built side by side, or else in turn", "[load]") {
  // Each build on a further connection waits until a second one has begun, and that of `item_c` then fails.
  pg.sql(R"(
    CREATE SCHEMA probe;
    CREATE SEQUENCE probe.builds;
    CREATE FUNCTION probe.meet() RETURNS event_trigger LANGUAGE plpgsql AS $$
      BEGIN
        IF current_query() NOT LIKE 'CREATE INDEX%item%' OR current_query() LIKE '%release%' THEN RETURN; END IF;
        PERFORM nextval('probe.builds');
        WHILE (SELECT last_value FROM probe.builds) < 2 LOOP PERFORM pg_sleep(0.01); END LOOP;
        IF current_query() LIKE '%item_c%' THEN RAISE 'refused'; END IF;
      END $$;
    CREATE EVENT TRIGGER meet ON ddl_command_start EXECUTE FUNCTION probe.meet();
    ALTER EVENT TRIGGER meet ENABLE ALWAYS)");
  start_with(R"(
    CREATE TABLE item (id int PRIMARY KEY, code int UNIQUE, body text);
    INSERT INTO item SELECT g, -g, repeat(md5(g::text), 30) FROM generate_series(1, 5000) g;
    CREATE INDEX item_a ON item (lower(left(body, 9)));
    CREATE INDEX item_b ON item (code, id) WHERE id > 5;
    CREATE INDEX item_c ON item USING hash (code);
    COMMENT ON INDEX item_a IS 'built ahead')");
  CHECK(pg.sql("SELECT last_value FROM probe.builds") == "3");
  pg.sql("DROP SCHEMA probe CASCADE");
  require_equal_copy();
  source.sql("DROP INDEX item_a; ALTER INDEX item_b RENAME TO item_d");
  require_equal_copy();
}

}  // namespace
}  // namespace fanlog::test
