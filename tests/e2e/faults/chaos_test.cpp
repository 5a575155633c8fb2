// Real processes and databases under seeded faults. FANLOG_CHAOS_FAULTS and FANLOG_CHAOS_SEED choose how many and
// which, and FANLOG_BACKLOG_MB the size of the backlog that crosses a bad link.
#include "tests/e2e/rig/chaos.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <cstdlib>
#include <list>

#include "support/error.h"
#include "support/text/text.h"
#include "tests/e2e/rig/bank.h"
#include "tests/e2e/rig/small_tree.h"
#include "tests/e2e/rig/workload.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

uint64_t setting(const char* name, uint64_t otherwise) {
  const char* chosen = std::getenv(name);
  return chosen != nullptr && *chosen != '\0' ? std::stoull(chosen) : otherwise;
}

// As with any migration, a sink that alters several tables at once can deadlock with a reader, who then reads again.
std::string read_despite_deadlocks(Session& session, const std::string& query) {
  while (true) {
    try {
      return session.sql(query);
    } catch (const Error& error) {
      if (!contains(error.what(), "deadlock detected")) throw;
    }
  }
}

//   hq -> a, b -> near (PostgreSQL)
//              -> mid -> far (PostgreSQL), lite (SQLite)
struct BankTree {
  BankTree() {
    Bank::create_tables(source);
    tree.add_origin("hq", source.url()).environment = {"FANLOG_LOAD_PIECE_BYTES=65536"};
    tree.add_relay("a", "hq");
    tree.add_relay("b", "hq");
    tree.add_relay("mid", "a").from = R"(["a", "b"])";
    tree.add_sink("near", "b", near.url()).from = R"(["b", "a"])";
    tree.add_sink("far", "mid", far.url());
    tree.add_sink("lite", "mid", lite.url());
    for (const char* parent : {"hq", "a", "b", "mid"}) {
      Proxy& proxy = proxies.emplace_back();
      tree.put_behind(parent, proxy.front(), proxy.back());
      victims.links[fmt::format("the links to {}", parent)] = &proxy;
    }
  }

  Repeater reader_of(const Database& target) const {
    return {100ms, [this, target, session = std::shared_ptr<Session>(), seen = 0]() mutable {
              targets.use(seen, [&] {
                std::shared_ptr<Session> used = session ? std::move(session) : std::make_shared<Session>(target);
                Bank::check_books([&](const std::string& query) { return read_despite_deadlocks(*used, query); });
                session = std::move(used);
              });
            }};
  }

  Repeater reader_of(const SqliteFile& target) const {
    return {100ms, [target] { Bank::check_books([&](const std::string& query) { return target.sql(query); }); }};
  }

  // Commits that are not synchronous stay in memory for a while, so a crash undoes some.
  FragileServer sources{"wal_writer_delay = 200ms\nmax_wal_size = 128MB"};
  FragileServer targets{"wal_writer_delay = 2s\nmax_wal_size = 128MB"};
  Database source = sources.create_database();
  Database near = targets.create_database();
  Database far = targets.create_database();
  std::list<Proxy> proxies;
  Tree tree;
  SqliteFile lite{tree.folder() / "lite.db"};
  Chaos::Victims victims{.nodes = {"hq", "a", "b", "mid", "near", "far", "lite"},
                         .disks = {"a", "b", "mid", "near", "far", "lite"},
                         .servers = {{"the source", &sources}, {"the targets' server", &targets}}};
};

TEST_CASE_METHOD(BankTree, "the bank's books hold through faults", "[chaos][slow][sample]") {
  constexpr uint64_t kFaultsBetweenCalms = 10;
  const uint64_t faults = setting("FANLOG_CHAOS_FAULTS", 20);
  const uint64_t seed = setting("FANLOG_CHAOS_SEED", 1);
  CAPTURE(seed);

  Bank bank(source, seed);
  Repeater business(5ms, [&, seen = 0]() mutable { sources.use(seen, [&] { bank.do_business(); }); });
  tree.start();
  tree.wait({}, 2min);
  // The first load is over, and no read is excused from here on.
  Repeater near_reader = reader_of(near);
  Repeater far_reader = reader_of(far);
  Repeater lite_reader = reader_of(lite);
  const std::map<std::string, Repeater*> bystanders = {
      {"the source", &business}, {"near", &near_reader}, {"far", &far_reader}, {"lite", &lite_reader}};

  Chaos chaos(tree, victims, seed);
  try {
    for (uint64_t fault = 1; fault <= faults; ++fault) {
      chaos.strike();
      if (fault % kFaultsBetweenCalms == 0 || fault == faults) {
        chaos.end_all_faults();
        tree.wait({}, 2min);
      }
      for (const auto& [name, bystander] : bystanders) bystander->check("a client of " + name);
    }
    business.finish();
    tree.wait({}, 2min);
    require_equal(source, near);
    require_equal(source, far);
    require_equal(source, lite);
    for (Repeater* reader : {&near_reader, &far_reader, &lite_reader}) reader->finish();
  } catch (const std::exception& failure) {
    FAIL(join(chaos.diary(), "\n") << "\n" << failure.what());
  }
  const int64_t entries = Session(source).number("SELECT last_entry FROM ledger");
  REQUIRE(entries > 0);
  fmt::print("seed {}: {} faults over {} entries of history\n", seed, faults, entries);
}

TEST_CASE("a backlog crosses a link that is cut every 2 s with little sent twice", "[backlog][slow]") {
  constexpr uint64_t kHundredMegabits = 12'500'000;
  constexpr uint64_t kRowsInMegabyte = 8;
  const uint64_t megabytes = setting("FANLOG_BACKLOG_MB", 100);
  const auto patience = 60s + 1s * static_cast<int64_t>(megabytes);
  Proxy proxy(kHundredMegabits);
  const ScratchDatabase source(PostgresServer::shared());
  Tree tree;
  const SqliteFile lite(tree.folder() / "lite.db");
  tree.add_origin("hq", source.url());
  tree.add_sink("lite", "hq", lite.url());
  tree.put_behind("hq", proxy.front(), proxy.back());
  source.sql("CREATE TABLE scan (id int PRIMARY KEY, body text); ALTER TABLE scan ALTER body SET STORAGE EXTERNAL");
  tree.start();
  tree.wait();
  tree.stop("lite");

  // Nothing repeats within LZ4's reach. The backlog is taken to be the values alone, so all else counts as waste.
  source.sql(fmt::format(R"(
    DO $$ DECLARE noise text := (SELECT left(string_agg(md5(g::text), ''), 125000) FROM generate_series(1, 4000) g);
    BEGIN FOR megabyte IN 1..{0} LOOP
      INSERT INTO scan SELECT megabyte * {1} + g, noise FROM generate_series(1, {1}) g;
      COMMIT;
    END LOOP; END $$)",
                         megabytes, kRowsInMegabyte));
  tree.wait({"hq"}, patience);
  const uint64_t backlog = megabytes * 1'000'000;
  const uint64_t served_before = proxy.bytes_served();

  tree.launch("lite");
  std::atomic<int> cuts = 0;
  Repeater cutter(2s, [&] { cuts += proxy.cut() > 0 ? 1 : 0; });
  const auto arrived = [&] {
    return lite.sql("SELECT max(id) FROM scan") == std::to_string((megabytes + 1) * kRowsInMegabyte);
  };
  eventually(arrived, "the backlog to arrive", patience);
  cutter.finish();

  const uint64_t served = proxy.bytes_served() - served_before;
  const double waste = static_cast<double>(served) / static_cast<double>(backlog) - 1;
  fmt::print("{} MB crossed {} cuts with {:.2f}% more sent\n", megabytes, cuts.load(), 100 * waste);
  const std::string totals = "SELECT count(*), sum(length(body)) FROM scan";
  REQUIRE(lite.sql(totals) == fmt::format("{}|{}", megabytes * kRowsInMegabyte, backlog));
  REQUIRE(cuts >= 3);
  REQUIRE(waste >= 0);
  REQUIRE(waste < 0.05);
}

}  // namespace
}  // namespace fanlog::test
