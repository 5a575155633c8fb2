// `sqlite_types`, through a whole tree.
#include <sqlite3.h>

#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

// The sink `lite` is native and `plain` is exact, so the two share a route and differ in their audits.
struct NativeTree : SmallTree {
  NativeTree() {
    tree.remove("pg");
    tree.add_sink("plain", "hub", sqlite_file("plain").url());
    choose("native");
  }

  void choose(const std::string& form, const std::string& more = "") {
    tree.node("lite").settings = fmt::format("sqlite_types = '{}'\n{}", form, more);
  }

  void require_audit_equal() const {
    tree.wait();
    REQUIRE_THAT(tree.run({"compare"}), Catch::Contains("lite: equal") && Catch::Contains("plain: equal"));
  }

  std::string columns_of(const std::string& table) const {
    return lite.sql(fmt::format("SELECT group_concat(name) FROM pragma_table_xinfo('{}')", table));
  }
};

TEST_CASE_METHOD(NativeTree, "a file is converted when the key changes, and back", "[native]") {
  choose("exact");
  start_with(R"(
    CREATE TABLE sale (id uuid PRIMARY KEY, price numeric(10,2) NOT NULL, at timestamptz, tags text[], paid bool);
    CREATE TABLE rate (n numeric);
    CREATE INDEX ON sale (price);
    INSERT INTO sale SELECT md5(n::text)::uuid, n / 100.0, '2031-01-01Z'::timestamptz + n * interval '0.25 s',
                            ARRAY['a b', n::text], n % 2 = 0 FROM generate_series(1, 20000) n;
    INSERT INTO rate VALUES (1.10), (1.1), (100))");
  choose("native");
  tree.activate();
  tree.kill("lite");
  source.sql("UPDATE sale SET price = price + 1 WHERE price < 1; DELETE FROM rate WHERE n::text = '1.10'");
  tree.launch("lite");
  require_audit_equal();
  const std::string dear = "SELECT count(*) FROM sale WHERE price > 100 AND at < '2031-01-01 01:00:00'";
  CHECK(lite.sql(dear) == "4399");
  CHECK(lite.sql("SELECT json_extract(tags, '$[1]'), unixepoch(at) FROM sale WHERE price = 100") == "10000|1924994500");

  source.sql("INSERT INTO rate VALUES (2.500)");
  choose("exact");
  tree.activate();
  tree.wait();
  require_equal(source, lite);
}

TEST_CASE_METHOD(NativeTree, "a number that would be rounded halts the sink, and the remedy works", "[native]") {
  start_with("CREATE TABLE share (id int PRIMARY KEY, part numeric); INSERT INTO share VALUES (1, 0.50)");
  source.sql("INSERT INTO share VALUES (2, 1 / 3.0)");
  const std::string error = tree.await_error("lite", "column part has 0.33333333333333333333");
  CHECK_THAT(error, Catch::Contains("public.share (id)=(2)") &&
                        Catch::Contains(R"(sqlite_types = { "part" = "exact" })") &&
                        Catch::Contains("`fanlog reload lite --table public.share`"));
  CHECK(lite.sql("SELECT count(*) FROM share") == "1");

  choose("native", "table.'public.share'.sqlite_types = { part = 'real' }");
  tree.activate();
  tree.run({"reload", "lite", "--table", "public.share"});
  source.sql("ALTER TABLE share RENAME part TO portion; INSERT INTO share VALUES (3, 2 / 3.0)");
  require_audit_equal();
  CHECK(lite.sql("SELECT sum(portion) FROM share WHERE portion > 0.4") == "1.16666666666667");

  choose("native", "table.'public.share'.sqlite_types = { part = 'exact' }");
  tree.activate();
  tree.wait();
  require_equal(source, lite);

  // A conversion halts too, and the same remedy leads out.
  choose("native");
  tree.activate();
  tree.await_error("lite", "row (id)=(2): column portion");
  require_equal(source, lite);
  source.sql("UPDATE share SET portion = round(portion, 2)");
  tree.run({"reload", "lite", "--table", "public.share"});
  require_audit_equal();
  CHECK(lite.sql("SELECT sum(portion) FROM share") == "1.5");
}

TEST_CASE_METHOD(NativeTree, "generated columns have the source's values, or are left out", "[native]") {
  const std::string rows = R"(
    SELECT setseed(0.16);
    INSERT INTO line (price, qty, "Off", a, b)
    SELECT round((random() * 20000 - 10000)::numeric, 2), (random() * 200 - 100)::int,
           nullif(round(random()::numeric, 1) * round(random()::numeric, 3), 0), 'é' || n, nullif(n % 3, 0)
    FROM generate_series(1, 500) n;
    INSERT INTO line (price, qty) VALUES ('NaN', 1), ('NaN', NULL), (NULL, 1), (0.05, -1);)";
  start_with(R"(
    CREATE TABLE line (id serial PRIMARY KEY, price numeric(10,2),
      total numeric GENERATED ALWAYS AS (price * qty) STORED, qty int, "Off" numeric(19,4), a varchar(9), b text,
      net numeric(12,2) GENERATED ALWAYS AS (price * qty * (1 - coalesce("Off", 0))) STORED,
      tax numeric GENERATED ALWAYS AS (abs(round(price * 0.075, 2)) + -1.5) STORED,
      boxes bigint GENERATED ALWAYS AS (-qty / 12 + qty % 7 + length(a)) STORED,
      back bool GENERATED ALWAYS AS (qty <= 0) STORED,
      label varchar(30) GENERATED ALWAYS AS (a || ' ''' || coalesce(b, qty::text)) STORED,
      loud text GENERATED ALWAYS AS (upper(a)) STORED,
      third numeric GENERATED ALWAYS AS (price / 3) STORED);)" +
             rows);
  CHECK(columns_of("line") == "id,price,total,qty,Off,a,b,net,tax,boxes,back,label");
  const auto require_same_values = [&] {
    require_audit_equal();
    const std::string query =
        "SELECT id, {0}(total), {0}(net), {0}(tax), boxes, CAST(back AS int), label FROM line ORDER BY id";
    Session session(source);
    std::string expected;
    for (const Session::Record& row : session.query(fmt::format(fmt::runtime(query), "float8"))) {
      for (const auto& cell : row) expected += cell.value_or("") + '|';
    }
    std::string stored;
    // The shortest text of a double tells it from its neighbours, which SQLite's own text does not.
    lite.for_each_row(fmt::format(fmt::runtime(query), ""), [&](sqlite3_stmt* row) {
      for (int i = 0; i < sqlite3_column_count(row); ++i) {
        const bool is_real = sqlite3_column_type(row, i) == SQLITE_FLOAT;
        stored += (is_real ? fmt::format("{}", sqlite3_column_double(row, i)) : bytes_of(row, i)) + '|';
      }
    });
    REQUIRE(stored == expected);
  };
  source.sql(rows + "UPDATE line SET qty = qty + 1 WHERE id % 2 = 0");
  require_same_values();
  source.sql(
      R"(BEGIN; ALTER TABLE line RENAME a TO x; ALTER TABLE line RENAME b TO a; ALTER TABLE line RENAME x TO b; COMMIT;
                ALTER TABLE line RENAME qty TO count; UPDATE line SET count = 3 WHERE id < 9)");
  require_same_values();
  source.sql("ALTER TABLE line ALTER boxes DROP EXPRESSION, DROP third; UPDATE line SET boxes = 0 WHERE id = 1");
  require_same_values();

  source.sql("INSERT INTO line (id, price, count, \"Off\") VALUES (5000, 99999999.99, 2000001, 1)");
  CHECK_THAT(tree.await_error("lite", "column total needs more than 15 digits"), Catch::Contains("(id)=(5000)"));
  choose("native", "table.'public.line' = { sqlite_types = { total = 'exact', net = 'real' }, mask = { a = 'null' } }");
  tree.activate();
  tree.run({"reload", "lite"});
  require_audit_equal();
  CHECK(columns_of("line") == "id,price,count,Off,b,a,net,tax,boxes,back");
}

TEST_CASE_METHOD(NativeTree, "defaults and NOT NULL are kept where they mean the same", "[native]") {
  choose("native", "table.'public.item'.mask = { secret = 'null' }");
  start_with(R"(
    CREATE TYPE tone AS ENUM ('low', 'high');
    CREATE TABLE item (id serial PRIMARY KEY, name varchar(9) NOT NULL DEFAULT 'it''s', n int DEFAULT -1,
      price numeric(6,2) NOT NULL DEFAULT 1.5, rounded numeric(6,2) DEFAULT 1.555, f float8 DEFAULT 2, ok bool DEFAULT true,
      tone tone DEFAULT 'low', tags text[] DEFAULT '{a}', doc jsonb DEFAULT '{}', day date DEFAULT '2031-02-03',
      today date DEFAULT current_date, at timestamptz DEFAULT now(), token uuid DEFAULT gen_random_uuid(),
      secret text NOT NULL DEFAULT 'hidden');
    INSERT INTO item DEFAULT VALUES)");
  source.sql(R"(ALTER TABLE item ADD fee numeric(6,2) NOT NULL DEFAULT 0.25, ADD code uuid NOT NULL
                  DEFAULT 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', ADD seen timestamptz DEFAULT '2031-01-01 00:00:00.5Z';
                ALTER TABLE item ALTER seen DROP DEFAULT, ALTER name DROP NOT NULL, ALTER n SET NOT NULL;
                INSERT INTO item (name) VALUES (NULL);
                ALTER TABLE item ALTER price TYPE numeric(8,3), ALTER f TYPE numeric)");
  require_audit_equal();
  CHECK(lite.sql(R"(SELECT group_concat(name) FROM pragma_table_info('item') WHERE "notnull")") ==
        "id,n,price,fee,code");
  lite.sql("INSERT INTO item (id) VALUES (9)");
  CHECK(lite.sql("SELECT name, n, price, rounded, f, ok, tone, tags, doc, day, today, secret, fee, code, seen FROM "
                 "item WHERE id = 9") ==
        R"(it's|-1|1.5||2|1|low|["a"]|{}|2031-02-03|||0.25|a0eebc999c0b4ef8bb6d6bb9bd380a11|)");

  // The local row is on record with the source's text for each value, which shows that its defaults had the right form.
  tree.call({"compare", "lite", "--repair"});
  require_audit_equal();
  const std::string lost = lite.sql("SELECT lost FROM _fanlog_conflict");
  CHECK_THAT(lost,
             Catch::Contains(R"("price":"1.500")") && Catch::Contains(R"("tags":"{a}")") &&
                 Catch::Matches(R"(.*"at":"[-0-9]{10} [:0-9]{8}\+00","token":"[-0-9a-f]{14}4[0-9a-f]{3}-[89ab].*)"));
}

TEST_CASE_METHOD(NativeTree, "a polled source's NULL meets no NOT NULL that was dropped before it", "[native]") {
  tree.node("hq").settings = "ddl = 'poll'";
  start_with("CREATE TABLE item (id int PRIMARY KEY, name text NOT NULL)");
  source.sql(R"(BEGIN; ALTER TABLE item ALTER name DROP NOT NULL; INSERT INTO item VALUES (1, NULL);
                UPDATE item SET name = 'late'; ALTER TABLE item ALTER name SET NOT NULL; COMMIT)");
  require_audit_equal();
  CHECK(lite.sql(R"(SELECT group_concat(name) FROM pragma_table_info('item') WHERE "notnull")") == "id,name");
}

TEST_CASE_METHOD(NativeTree, "a native sink adopts a file in another form without a repair", "[native]") {
  choose(GENERATE("exact", "native"));
  start_with(R"(
    CREATE TABLE sale (id uuid PRIMARY KEY, price numeric(10,2) NOT NULL DEFAULT 1, at timestamptz DEFAULT now(), tags int[],
                       twice numeric GENERATED ALWAYS AS (price * 2) STORED) PARTITION BY HASH (id);
    CREATE TABLE sale_0 PARTITION OF sale FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    INSERT INTO sale SELECT md5(n::text)::uuid, n / 4.0, now(), ARRAY[n] FROM generate_series(1, 50) n)");
  tree.stop("lite");
  tree.run({"teardown", "lite"});
  lite.sql("UPDATE sale_0 SET price = 77 WHERE price = '0.25'");
  choose("native");
  tree.activate();
  tree.launch("lite");
  tree.await_error("lite", "already holds rows");
  tree.run({"adopt", "lite"});
  require_audit_equal();
  CHECK(lite.sql("SELECT lost ->> 'price' FROM _fanlog_conflict") == "77.00");
  CHECK(lite.sql("SELECT sum(price), sum(twice) FROM sale") == "318.75|637.5");
}

}  // namespace
}  // namespace fanlog::test
