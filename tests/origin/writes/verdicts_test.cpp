// What becomes of proposals on a real source.
#include <catch2/catch.hpp>
#include <random>

#include "origin/writes/refusal_orders.h"
#include "scheme/writes/counter.h"
#include "tests/origin/writes/written_source.h"

namespace fanlog::test {
namespace {

constexpr const char* kStore = R"(
  CREATE TABLE stock (id int PRIMARY KEY, quantity int NOT NULL CHECK (quantity >= 0), label text, price numeric(8,2));
  CREATE TABLE sale (id int PRIMARY KEY, shop text, code text UNIQUE);
  CREATE TABLE line (id int PRIMARY KEY, sale int REFERENCES sale DEFERRABLE INITIALLY DEFERRED,
                     stock int REFERENCES stock);
  INSERT INTO stock VALUES (1, 10, 'tea', 2.5), (2, 10, 'pot', 30))";

struct Store : WrittenSource {
  Store() : WrittenSource(kStore) {
    for (const char* sink : {"east", "west"}) rules(sink).table_rules["public.stock"].counters = {"quantity"};
    describe();
  }

  static std::vector<Edit> sale(int id, const std::string& shop, int stock = 1, int count = 1) {
    const std::string key = std::to_string(id);
    return {inserting("sale", {{"id", key}, {"shop", shop}, {"code", "c" + key}}),
            inserting("line", {{"id", key}, {"sale", key}, {"stock", std::to_string(stock)}}),
            updating("stock", stock, {{"quantity", "100", std::to_string(100 - count)}})};
  }
};

TEST_CASE("counters add exactly", "[writes]") {
  const auto sum = [](ValueKind kind, const char* present, const char* before, const char* after) {
    return add_difference(kind, present, before, after).value_or(CounterSum{"none"}).value;
  };
  CHECK(sum(ValueKind::Integer, "7", "10", "2") == "-1");
  CHECK(sum(ValueKind::Integer, "9223372036854775807", "0", "1") == "9223372036854775808");
  CHECK(sum(ValueKind::Integer, "-5", "-9223372036854775808", "1") == "9223372036854775804");
  CHECK(sum(ValueKind::Decimal, "0.10", "1", "0.875") == "-0.025");
  CHECK(sum(ValueKind::Decimal, "99.9", "-99.9", "99.9") == "299.7");
  CHECK(sum(ValueKind::Decimal, "-1.5", "0", "1.5") == "0.0");
  CHECK(sum(ValueKind::Float64, "0.1", "0.1", "0.3") == "0.3");
  CHECK(sum(ValueKind::Decimal, "NaN", "0", "1") == "none");
  CHECK(sum(ValueKind::Integer, "", "0", "1") == "none");
}

TEST_CASE_METHOD(Store, "columns merge, counters add up, and a conflict refuses its whole proposal", "[writes]") {
  sql("UPDATE stock SET quantity = 20 WHERE id = 1");
  commit("east", {updating("stock", 1, {{"quantity", "10", "7"}, {"label", "tea", "green tea"}})});
  commit("west", {updating("stock", 1, {{"quantity", "10", "12"}, {"price", "2.5", "3"}})});
  commit("west", {inserting("sale", {{"id", "1"}}), updating("stock", 1, {{"quantity", "12", "0"}}),
                  updating("stock", 1, {{"label", "tea", "green tea"}})});
  commit("west", {updating("sale", 1, {{"shop", "NULL", "west"}})});
  commit("west", {updating("stock", 1, {{"price", "3", "4"}}), deleting("sale", {{"id", "9"}})});
  commit("west", {deleting("stock", {{"id", "2"}, {"label", "pan"}})});
  commit("west", {inserting("stock", {{"id", "2"}, {"quantity", "1"}})});
  const RoundOutcome outcome = decide();
  CHECK(sql("SELECT * FROM stock ORDER BY id") == "1|19|green tea|4.00\n2|10|pot|30.00");
  CHECK(sql("SELECT count(*) FROM sale") == "0");
  CHECK(refusals() == "west|conflict\nwest|missing\nwest|conflict\nwest|conflict");
  CHECK(outcome.receipts.at(1).refused == std::vector<uint64_t>{2, 3, 5, 6});
  CHECK(sql("SELECT detail, changes FROM fanlog.conflict WHERE id = 1") ==
        "public.stock (id='1'): label is 'green tea' on the source, and was 'tea' on the copy|3");

  rules("west").copy_wins = true;
  describe();
  commit("west", {updating("stock", 1, {{"label", "tea", "mate"}, {"quantity", "5", "6"}})});
  commit("west", {inserting("stock", {{"id", "2"}, {"quantity", "1"}})});
  commit("west", {inserting("stock", {{"id", "3"}, {"quantity", "-1"}})});
  decide();
  CHECK(sql("SELECT * FROM stock ORDER BY id") == "1|20|mate|4.00\n2|1|pot|30.00");
  CHECK(sql("SELECT reason FROM fanlog.conflict WHERE id > 4 ORDER BY id") == "overwritten\noverwritten\nconstraint");
}

TEST_CASE_METHOD(Store, "what a copy overwrites is kept within bounds, and can be brought back", "[writes]") {
  rules("west").copy_wins = true;
  describe();
  sql("INSERT INTO sale VALUES (1, 'hq', 'a'), (2, 'hq', 'b')");
  commit("west", {updating("stock", 1, {{"label", "old", "mate"}, {"price", "2.5", "3"}, {"quantity", "5", "6"}})});
  commit("west", {deleting("sale", {{"id", "1"}, {"shop", "west"}, {"code", "a"}})});
  commit("west", {inserting("sale", {{"id", "2"}, {"shop", "west"}, {"code", "b"}})});
  // Neither of these loses a value, as one sets the same and the other is refused.
  commit("west", {updating("stock", 2, {{"label", "old", "pot"}})});
  commit("west", {updating("stock", 2, {{"label", "old", "pan"}, {"quantity", "100", "0"}})});
  decide();
  CHECK(session->count_refused() == std::map<std::string, uint64_t>{{"west", 1}});
  const auto retry = [&](const std::string& id) {
    ControlRequest request{.kind = ControlRequest::Kind::RetryWrites};
    if (!id.empty()) request.writes = {std::stoull(id)};
    return order_refused_writes(request, *session, rights, 100, std::chrono::seconds(1)).total_bytes;
  };
  CHECK(retry("") == 0);
  const std::string overwrites = "FROM fanlog.conflict WHERE reason = 'overwritten'";
  for (int left = 3; left > 0; --left) CHECK(retry(sql("SELECT min(id) " + overwrites)) == 1);
  CHECK(sql("TABLE stock ORDER BY id") == "1|11|tea|3.00\n2|10|pot|30.00");
  CHECK(sql("TABLE sale ORDER BY id") == "1|hq|a\n2|hq|b");
  CHECK(refusals() == "west|constraint");

  for (const char* label : {"a", "b", "c"}) commit("west", {updating("stock", 1, {{"label", "old", label}})});
  decide();
  const std::string newest = sql("SELECT max(id) " + overwrites);
  session->trim_overwritten("west", std::chrono::hours(1), 200);
  CHECK(sql("SELECT id " + overwrites) == newest);
  session->trim_overwritten("west", std::chrono::seconds(0), 200);
  CHECK(refusals() == "west|constraint");
}

TEST_CASE_METHOD(Store, "the source's constraints refuse exactly the proposals that break them", "[writes]") {
  for (int id = 1; id <= 12; ++id) commit("east", sale(id, "east"));
  commit("east", {updating("stock", 1, {{"quantity", "0", "5"}})});
  commit("east", {inserting("sale", {{"id", "20"}, {"code", "c1"}})});
  commit("east", {inserting("line", {{"id", "21"}, {"sale", "99"}})});
  commit("east", {inserting("line", {{"id", "22"}, {"sale", "22"}}), inserting("sale", {{"id", "22"}})});
  commit("east", {updating("stock", 2, {{"price", "30.00", "none"}})});
  commit("east", {updating("stock", 2, {{"label", "pot", std::string("\xff\0", 2)}})});
  commit("east", {updating("sale", 1, {{"code", "c1", "x"}}), updating("sale", 2, {{"code", "c2", "c1"}}),
                  updating("sale", 1, {{"code", "x", "c2"}})});
  commit("east", {updating("stock", 2, {{"label", "\xff", "x"}})});
  decide();
  CHECK(sql("SELECT quantity FROM stock WHERE id = 1") == "5");
  CHECK(sql("SELECT string_agg(id::text, ' ' ORDER BY id) FROM line") == "1 2 3 4 5 6 7 8 9 10 22");
  CHECK(sql("SELECT code FROM sale WHERE id < 3 ORDER BY id") == "c2\nc1");
  CHECK(sql("SELECT string_agg(reason, ' ' ORDER BY id) FROM fanlog.conflict") ==
        "constraint constraint constraint constraint value value conflict");
}

TEST_CASE("a batch ends as its proposals would one by one", "[writes]") {
  const auto play = [](Store& store, unsigned seed, bool is_batched) {
    std::mt19937 dice(seed);
    const auto roll = [&](unsigned sides) { return static_cast<int>(dice() % sides); };
    for (int step = 0; step < 120; ++step) {
      const int id = roll(30);
      const std::string key = std::to_string(id);
      const std::vector<std::vector<Edit>> choices{
          Store::sale(id, "east", 1 + roll(2), 1 + roll(3)),
          {updating("stock", 1 + roll(2), {{"quantity", "0", std::to_string(roll(4))}})},
          {updating("sale", id, {{"shop", "east", "moved"}}), updating("stock", 1, {{"quantity", "1", "0"}})},
          {deleting("line", {{"id", key}}), deleting("sale", {{"id", key}, {"shop", "east"}})}};
      store.commit("east", choices.at(static_cast<size_t>(roll(4))));
      if (!is_batched) store.decide();
    }
    store.decide();
    return store.sql(R"(SELECT array(SELECT t FROM stock t ORDER BY id), array(SELECT t FROM sale t ORDER BY id),
                               array(SELECT t FROM line t ORDER BY id), (SELECT count(*) FROM fanlog.conflict))");
  };
  Store batched;
  Store single;
  for (const unsigned seed : {1U, 2U}) {
    batched.limits.changes_at_once = seed == 1 ? 4096 : 4;
    CHECK(play(batched, seed, true) == play(single, seed, false));
  }
}

TEST_CASE_METHOD(Store, "many sales of a hot row take few statements", "[writes]") {
  sql("UPDATE stock SET quantity = 1000");
  for (int id = 0; id < 200; ++id) commit(id % 2 == 0 ? "east" : "west", sale(id, "any"));
  decide();
  CHECK(sql("SELECT quantity FROM stock WHERE id = 1") == "800");
  CHECK(sql("SELECT count(*), count(DISTINCT xmin::text || ' ' || cmin::text) FROM line") == "200|1");
}

TEST_CASE_METHOD(Store, "a refused proposal of joined transactions is decided in parts", "[writes]") {
  piece_changes = GENERATE(size_t{4}, SIZE_MAX);
  sql("INSERT INTO sale VALUES (99, 'hq', 'c2')");
  std::vector<Edit> day;
  for (int id = 1; id <= 4; ++id) std::ranges::copy(sale(id, "east", 1, id), std::back_inserter(day));
  commit("east", day).is_joined = true;
  commit("east", {updating("sale", 3, {{"shop", "east", "later"}})});
  decide();
  CHECK(sql("SELECT id, shop FROM sale ORDER BY id") == "1|east\n3|later\n4|east\n99|hq");
  CHECK(sql("SELECT quantity FROM stock WHERE id = 1") == "2");
  CHECK(sql("SELECT reason, changes FROM fanlog.conflict") == "constraint|3");
}

TEST_CASE("the source's triggers and cascades run once, and its own stamps are no conflict", "[writes]") {
  WrittenSource source(R"(
    CREATE TABLE total (id int PRIMARY KEY, n int);
    CREATE TABLE note (id int PRIMARY KEY, body text, changed timestamptz);
    CREATE TABLE tag (id int PRIMARY KEY, note int REFERENCES note ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      IF NEW.body = 'rude' THEN RAISE 'be polite'; END IF;
      NEW.changed := now(); UPDATE total SET n = n + 1; RETURN NEW; END $$;
    INSERT INTO total VALUES (1, 0); INSERT INTO note VALUES (1, 'a', '2031-01-01'), (2, 'b', NULL);
    INSERT INTO tag VALUES (1, 1), (2, 2);
    CREATE TRIGGER stamp BEFORE UPDATE ON note FOR EACH ROW EXECUTE FUNCTION stamp())");
  source.rules("east").table_rules["public.total"].counters = {"n"};
  source.describe();
  const auto day = [](int number) { return fmt::format("2031-01-0{} 00:00:00+00", number); };
  source.commit("east", {updating("total", 1, {{"n", "0", "100"}})});
  source.commit("east", {updating("note", 1, {{"body", "a", "b"}, {"changed", day(1), day(2)}})});
  source.commit("east", {updating("note", 1, {{"body", "b", "c"}, {"changed", day(2), day(3)}})});
  source.commit("east", {updating("total", 1, {{"n", "0", "100"}})});
  source.commit("east", {updating("note", 1, {{"body", "c", "rude"}})});
  source.commit("east", {updating("note", 1, {{"body", "x", "d"}, {"changed", day(3), day(4)}})});
  source.commit("east", {updating("note", 2, {{"id", "2", "3"}}), updating("tag", 2, {{"note", "2", "3"}})});
  source.decide();
  CHECK(source.sql("SELECT id, body FROM note ORDER BY id") == "1|c\n3|b");
  CHECK(source.sql("SELECT n FROM total") == "203");
  source.commit("east", {deleting("note", {{"id", "1"}, {"body", "c"}, {"changed", day(3)}}),
                         deleting("tag", {{"id", "1"}, {"note", "1"}})});
  source.decide();
  CHECK(source.sql("SELECT * FROM tag") == "2|3");
  CHECK(source.sql("SELECT n FROM total") == "203");
  CHECK(source.refusals() == "east|constraint\neast|conflict");
}

TEST_CASE_METHOD(Store, "a sink writes only its own tables, rows and columns", "[writes]") {
  sql(R"(ALTER TABLE sale REPLICA IDENTITY FULL, ADD secret text DEFAULT 'set', ADD region text DEFAULT 'eu';
         ALTER TABLE line REPLICA IDENTITY FULL;
         INSERT INTO sale VALUES (1, 'east'), (2, 'west'); INSERT INTO line VALUES (1, 1), (2, 2))");
  rules("east").writes = {"public.sale", "public.line"};
  rules("east").table_rules["public.sale"] = {.where = "shop = 'east' AND region = 'eu'",
                                              .exclude_columns = {"region"},
                                              .rename_columns = {{"shop", "till"}},
                                              .mask = {{"secret", Mask{}}}};
  rules("east").table_rules["public.line"].follow = {"public.sale"};
  describe();
  const std::vector<std::vector<Edit>> forbidden{{updating("stock", 1, {{"label", "tea", "x"}})},
                                                 {inserting("sale", {{"id", "3"}, {"shop", "west"}})},
                                                 {updating("sale", 1, {{"shop", "east", "west"}})},
                                                 {updating("sale", 2, {{"shop", "west", "east"}})},
                                                 {deleting("sale", {{"id", "2"}})},
                                                 {updating("sale", 1, {{"secret", "set", "x"}})},
                                                 {inserting("sale", {{"id", "3"}, {"shop", "east"}, {"region", "eu"}})},
                                                 {inserting("line", {{"id", "3"}, {"sale", "2"}})},
                                                 {inserting("line", {{"id", "3"}, {"sale", "NULL"}})},
                                                 {inserting("line", {{"id", "3"}, {"sale", "77"}})},
                                                 {updating("line", 1, {{"sale", "1", "2"}})},
                                                 {updating("line", 2, {{"sale", "2", "1"}})},
                                                 {deleting("line", {{"id", "2"}})}};
  for (const std::vector<Edit>& edits : forbidden) commit("east", edits);
  commit("east", {inserting("line", {{"id", "5"}, {"sale", "5"}}), inserting("sale", {{"id", "5"}, {"shop", "east"}})});
  commit("east", {deleting("sale", {{"id", "1"}}), deleting("line", {{"id", "1"}})});
  decide();
  CHECK(sql("SELECT reason, count(*) FROM fanlog.conflict GROUP BY 1") == fmt::format("rights|{}", forbidden.size()));
  CHECK(sql("SELECT * FROM sale ORDER BY id") == "2|west||set|eu\n5|east||set|eu");
  CHECK(sql("SELECT id, sale FROM line ORDER BY id") == "2|2\n5|5");

  sql("ALTER TABLE sale ALTER region SET DEFAULT 'us'");
  commit("east", {inserting("sale", {{"id", "6"}, {"shop", "east"}})});
  CHECK(decide().refused.at("east") == 1);
}

TEST_CASE("a row does not escape the sink's filter under a key that the source stores otherwise", "[writes]") {
  WrittenSource source(
      "CREATE TABLE sale (id numeric(4, 1) PRIMARY KEY, shop int); ALTER TABLE sale REPLICA IDENTITY FULL");
  source.rules("east").table_rules["public.sale"].where = "shop = 1";
  source.describe();
  source.commit("east", {inserting("sale", {{"id", "1.04"}, {"shop", " 2"}})});
  source.commit("east", {inserting("sale", {{"id", "2.0"}, {"shop", " 1"}})});
  source.commit("east", {inserting("sale", {{"id", "3.0"}, {"shop", " 1"}}), deleting("sale", {{"id", "3.0"}})});
  source.decide_all();
  CHECK(source.sql("TABLE sale") == "2.0|1");
  CHECK(source.refusals() == "east|rights");
}

TEST_CASE("a new row's NULL in a column that may have none gets the source's default", "[writes]") {
  WrittenSource source("CREATE TABLE sale (id int PRIMARY KEY, till int NOT NULL DEFAULT 7, note int DEFAULT 8)");
  source.commit("east", {inserting("sale", {{"id", "1"}, {"till", "NULL"}, {"note", "NULL"}})});
  source.commit("east", {updating("sale", 1, {{"till", "7", "NULL"}})});
  source.decide_all();
  CHECK(source.sql("TABLE sale") == "1|7|");
  CHECK(source.refusals() == "east|constraint");
}

TEST_CASE_METHOD(Store, "a proposal follows the DDL that came after it", "[writes]") {
  commit("east", {inserting("sale", {{"id", "1"}, {"shop", "east"}, {"code", "c"}})});
  commit("east", {updating("stock", 1, {{"label", "tea", "mate"}, {"price", "2.50", "3"}})});
  commit("east", {inserting("line", {{"id", "1"}})});
  sql(R"(ALTER TABLE sale RENAME shop TO swap; ALTER TABLE sale RENAME code TO shop;
         ALTER TABLE sale RENAME swap TO code; ALTER TABLE sale ADD later int DEFAULT 7;
         ALTER TABLE sale RENAME TO "Sa""le"; ALTER TABLE stock DROP price; DROP TABLE line)");
  // The stream has yet to learn of it, so what needs a dropped column or table waits.
  CHECK(decide().delays.contains("east"));
  CHECK(sql(R"(SELECT id, code, shop, later FROM "Sa""le")") == "1|east|c|7");
  describe();
  decide();
  CHECK(sql("SELECT label FROM stock WHERE id = 1") == "mate");
  CHECK(refusals() == "east|definition");
}

TEST_CASE("identities, generated columns, partitions, odd types and large values are written", "[writes]") {
  WrittenSource source(R"(
    CREATE TYPE mood AS ENUM ('sad', 'fine'); CREATE TYPE pair AS (a int, b text); CREATE DOMAIN short AS varchar(3);
    CREATE TABLE thing (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED,
                        m mood, p pair, list int[], s short, c char(3), doc jsonb, raw bytea, big text, n serial);
    CREATE TABLE log (id numeric PRIMARY KEY, n int) PARTITION BY RANGE (id);
    CREATE TABLE log_1 PARTITION OF log FOR VALUES FROM (0) TO (10))");
  for (const auto& [id, definition] : source.rights.scheme().catalog.tables()) {
    for (const Column& column : definition->table->columns) {
      const bool draws = definition->table->name.name == "thing" && (column.name == "id" || column.name == "n");
      CHECK(source.rights.scheme().catalog.definitions().contains(column.sequence) == draws);
    }
  }
  const std::string big(300'000, 'x');
  source.commit("east", {inserting("thing", {{"id", "50"},
                                             {"m", "sad"},
                                             {"p", "(1,\"a b\")"},
                                             {"list", "{1,NULL}"},
                                             {"s", "abc"},
                                             {"c", "ab"},
                                             {"doc", "{\"a\":1}"},
                                             {"raw", "\\x00"},
                                             {"big", big}}),
                         inserting("log_1", {{"id", "1.0"}, {"n", "0"}})});
  source.decide();
  source.commit("east", {updating("thing", 50, {{"doc", "{\"a\":1}", "2"}, {"c", "ab", "xy"}, {"m", "sad", "fine"}})});
  source.commit("east", {updating("log_1", 1, {{"n", "0", "1"}})});
  source.commit("east", {Edit{Operation::Update, "log_1", {{"id", "1.0"}, {"n", "0"}}, {{"id", "1.0"}, {"n", "2"}}}});
  source.commit("east", {updating("thing", 50, {{"s", "abc", "abcd"}})});
  source.commit("east", {inserting("log_1", {{"id", "11"}})});
  source.decide();
  CHECK(source.sql("SELECT id, twice, m, p, list, s, c, doc, raw, length(big) FROM thing") ==
        "50|100|fine|(1,\"a b\")|{1,NULL}|abc|xy |2|\\x00|300000");
  CHECK(source.sql("SELECT * FROM log") == "1.0|1");
  CHECK(source.refusals() == "east|conflict\neast|value\neast|constraint");
}

}  // namespace
}  // namespace fanlog::test
