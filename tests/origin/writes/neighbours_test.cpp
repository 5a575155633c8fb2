// The origin's writes beside the source's own sessions.
#include <catch2/catch.hpp>
#include <future>
#include <thread>

#include "tests/harness/poll.h"
#include "tests/origin/writes/written_source.h"

namespace fanlog::test {
namespace {

struct Seats : WrittenSource {
  Seats()
      : WrittenSource(R"(CREATE TABLE seat (id serial PRIMARY KEY, holder text);
                         INSERT INTO seat (holder) SELECT NULL FROM generate_series(1, 9))") {}

  static Edit taking(int seat, const std::string& holder) {
    return updating("seat", seat, {{"holder", "NULL", holder}});
  }

  SequenceBlock reserve(uint64_t count) {
    const Catalog& catalog = rights.scheme().catalog;
    session->begin();
    const std::string key = session->sequences_of(*catalog.tables().begin()->second->table).at(0);
    try {
      const SequenceBlock block = session->reserve_block(*catalog.definitions().at(key), count);
      session->commit("");
      return block;
    } catch (const Error&) {
      session->roll_back();
      throw;
    }
  }
};

TEST_CASE_METHOD(Seats, "a lock on the source delays one sink, and refuses nothing", "[writes]") {
  Session rival(database);
  rival.sql("BEGIN; UPDATE seat SET id = id WHERE id = 2");
  for (const int seat : {1, 2, 3}) commit("east", {taking(seat, "east")});
  commit("west", {taking(4, "west")});
  const RoundOutcome outcome = decide();
  CHECK_THAT(outcome.delays.at("east").what(), Catch::Contains("public.seat") && Catch::Contains("lock"));
  CHECK(outcome.finished.size() == 1);
  CHECK(sql("SELECT id FROM seat WHERE holder IS NOT NULL ORDER BY id") == "1\n4");
  rival.sql("COMMIT");
  decide();
  CHECK(sql("SELECT count(holder) FROM seat") == "4");
  CHECK(refusals().empty());
}

TEST_CASE_METHOD(Seats, "in a deadlock the origin gives way, also when the application has waited first", "[writes]") {
  // The origin holds seat 1 for most of the application's deadlock_timeout before it asks for seat 2.
  sql(R"(CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           FOR tries IN 1..10000 LOOP
             EXIT WHEN EXISTS (SELECT FROM pg_locks WHERE NOT granted);
             PERFORM pg_sleep(0.002);
           END LOOP;
           PERFORM pg_sleep_until(min(waitstart) + interval '0.93 s') FROM pg_locks WHERE NOT granted;
           RETURN NEW; END $$;
         CREATE TRIGGER dawdle BEFORE UPDATE ON seat FOR EACH ROW WHEN (NEW.holder = 'slow')
           EXECUTE FUNCTION dawdle())");
  Session rival(database);
  rival.sql("BEGIN; UPDATE seat SET holder = 'rival' WHERE id = 2");
  commit("east", {taking(1, "slow"), updating("seat", 2, {{"id", "2", "20"}})});
  std::future<RoundOutcome> outcome = std::async(std::launch::async, [&] { return decide(); });
  eventually([&] { return sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "1"; },
             "the origin to hold the first seat");
  CHECK_NOTHROW(rival.sql("UPDATE seat SET holder = 'rival' WHERE id = 1; COMMIT"));
  CHECK(outcome.get().delays.contains("east"));
}

TEST_CASE_METHOD(Seats, "a right that the origin lacks holds writes back until it is granted", "[writes]") {
  const std::string role = "writer_" + database.name();
  sql(fmt::format("CREATE ROLE {0} LOGIN IN ROLE pg_read_all_data", role));
  CHECK_THROWS_WITH(reconnect(role), Catch::Contains("fanlog check --sql hq"));
  CHECK(sql(fmt::format("SELECT has_function_privilege('{}', 'fanlog.write_reserve(oid, int8)', 'execute')", role)) ==
        "f");
  sql(fmt::format("GRANT ALL ON ALL TABLES IN SCHEMA fanlog TO {0}; GRANT ALL ON FUNCTION fanlog.write_reserve TO {0}",
                  role));
  reconnect(role);
  commit("east", {taking(1, "east")});
  CHECK_THAT(decide().delays.at("east").what(), Catch::Contains("permission denied") && Catch::Contains(role));
  sql("GRANT INSERT, UPDATE, DELETE ON seat TO " + role);
  decide();
  CHECK(sql("SELECT holder FROM seat WHERE id = 1") == "east");
  CHECK(reserve(5).last == 15);
}

TEST_CASE_METHOD(Seats, "blocks of a sequence never meet the values that the source's sessions draw", "[writes]") {
  sql("CREATE TABLE drawn (n int); CREATE TABLE block (keys int8range, EXCLUDE USING gist (keys WITH &&))");
  std::jthread drawing([&](const std::stop_token& stop) {
    Session rival(database);
    while (!stop.stop_requested())
      rival.sql("INSERT INTO drawn SELECT nextval('seat_id_seq') FROM generate_series(1, 20)");
  });
  eventually([&] { return sql("SELECT count(*) FROM drawn") != "0"; }, "the application to draw");
  for (int reserved = 0; reserved < 20;) {
    try {
      const SequenceBlock block = reserve(10);
      CHECK(block.last - block.first == 9);
      sql(fmt::format("INSERT INTO block VALUES ('[{},{}]')", block.first, block.last));
      ++reserved;
    } catch (const WriteDelayed&) {
      continue;
    }
  }
  drawing.request_stop();
  drawing.join();
  CHECK(sql("SELECT count(*) - count(DISTINCT n) FROM drawn") == "0");
  CHECK(sql("SELECT count(*) FROM drawn JOIN block ON keys @> n::int8") == "0");

  sql("BEGIN; SELECT nextval('seat_id_seq')");
  CHECK_THROWS_AS(reserve(10), WriteDelayed);
  sql("COMMIT; ALTER SEQUENCE seat_id_seq AS bigint INCREMENT 2 RESTART 2147481087");
  const SequenceBlock last = reserve(1000);
  CHECK(last.first == 2147481089);
  CHECK(last.last == 2147481097);
  sql("ALTER SEQUENCE seat_id_seq CYCLE");
  CHECK_THROWS_WITH(reserve(10), Catch::Contains("cycles"));
}

}  // namespace
}  // namespace fanlog::test
