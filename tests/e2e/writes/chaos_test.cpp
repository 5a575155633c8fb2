// Applications write the source and three copies under seeded faults and DDL. FANLOG_CHAOS_FAULTS and
// FANLOG_CHAOS_SEED choose how many faults and which.
#include "tests/e2e/rig/chaos.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <list>

#include "support/error.h"
#include "support/text/text.h"
#include "tests/e2e/rig/seeds.h"
#include "tests/e2e/rig/workload.h"
#include "tests/e2e/writes/cashier.h"
#include "tests/e2e/writes/regions.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

// Each leaves the next one possible, also if a crash of the source has hidden whether it was committed.
const std::vector<std::string> kMigrationsUnderWriters = {
    "ALTER TABLE sale ADD IF NOT EXISTS remark text",
    "ALTER TABLE stock ADD IF NOT EXISTS shelf int DEFAULT 7",
    "ALTER TABLE ledger ALTER ticks TYPE bigint",
    "CREATE INDEX IF NOT EXISTS by_stock ON sale (stock)",
    "ALTER TABLE sale DROP IF EXISTS remark",
    "ALTER TABLE stock ALTER quantity TYPE bigint",
    "ALTER TABLE stock DROP IF EXISTS shelf",
    "ALTER TABLE ledger ALTER ticks TYPE int; DROP INDEX IF EXISTS by_stock",
    "ALTER TABLE stock ALTER quantity TYPE int",
};

void excuse_errors_with(std::string_view part, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (!contains(error.what(), part)) throw;
  }
}

Cashier::Transact transactions_on(const Database& database) {
  return [database, session = std::shared_ptr<Session>()](const std::string& statements) mutable {
    std::shared_ptr<Session> used = session ? std::move(session) : std::make_shared<Session>(database);
    std::string rows = used->sql(statements);
    session = std::move(used);
    return rows;
  };
}

// As with any migration, DDL on several tables can deadlock with an application.
Cashier::Excuse crashes_of(const FragileServer& server) {
  return [&server, seen = 0](const std::function<void()>& work) mutable {
    server.use(seen, [&] { excuse_errors_with("deadlock detected", work); });
  };
}

//   hq -> a, b -> near (PostgreSQL)
//              -> mid -> far (PostgreSQL), lite (SQLite)
struct WrittenTree {
  WrittenTree() {
    source.sql(Cashier::kTables);
    for (const auto& [node, login] : victims.logins) login.database.sql("CREATE ROLE " + node + " SUPERUSER LOGIN");
    for (const char* node : {"hq", "mid", "far", "lite"}) {
      victims.fillable_disks[node] = &disks.emplace_back(tree.data_of(node));
    }
    tree.add_origin("hq", source.url("hq"));
    tree.add_relay("a", "hq");
    tree.add_relay("b", "hq");
    tree.add_relay("mid", "a").from = R"(["a", "b"])";
    tree.add_sink("near", "b", near.url("near")).from = R"(["b", "a"])";
    tree.add_sink("far", "mid", far.url("far"));
    tree.add_sink("lite", "mid", lite.url());
    for (const char* sink : {"near", "far", "lite"}) tree.node(sink).settings = rules_of(sink, Cashier::kRules);
    for (const char* parent : {"hq", "a", "b", "mid"}) {
      Proxy& proxy = proxies.emplace_back();
      tree.put_behind(parent, proxy.front(), proxy.back());
      victims.links[fmt::format("the links to {}", parent)] = {&proxy, {}};
    }
  }

  FragileServer sources{"max_wal_size = 128MB"};
  FragileServer targets{"wal_writer_delay = 2s\nmax_wal_size = 128MB"};
  Database source = sources.create_database();
  Database near = targets.create_database();
  Database far = targets.create_database();
  std::list<Proxy> proxies;
  Tree tree;
  std::list<FillableDisk> disks;
  SqliteFile lite{tree.folder() / "lite.db"};
  Chaos::Victims victims{.origin = "hq",
                         .nodes = {"hq", "a", "b", "mid", "near", "far", "lite"},
                         .disks = {"a", "b", "mid", "near", "far", "lite"},
                         .servers = {{"the source", &sources}, {"the targets' server", &targets}},
                         .logins = {{"hq", {"the source", source}},
                                    {"near", {"the targets' server", near}},
                                    {"far", {"the targets' server", far}}}};
};

TEST_CASE_METHOD(WrittenTree, "every local commit is applied once or refused on record, through faults",
                 "[chaos][writes][slow][sample]") {
  const uint64_t faults = number_from_environment("FANLOG_CHAOS_FAULTS", 10);
  const uint64_t seed = number_from_environment("FANLOG_CHAOS_SEED", 1);
  CAPTURE(seed);
  tree.start();
  tree.wait({}, 2min);

  std::list<Cashier> cashiers;
  cashiers.emplace_back(1, true, seed, transactions_on(source), crashes_of(sources));
  cashiers.emplace_back(2, true, seed, transactions_on(near), crashes_of(targets));
  cashiers.emplace_back(3, true, seed, transactions_on(near), crashes_of(targets));
  cashiers.emplace_back(4, true, seed, transactions_on(far), crashes_of(targets));
  // A sink that is frozen in a transaction keeps the file locked.
  cashiers.emplace_back(
      5, false, seed,
      [&](const std::string& statements) {
        return lite.sql("BEGIN IMMEDIATE;" + statements + "INSERT INTO _fanlog_boundary DEFAULT VALUES; COMMIT");
      },
      [](const std::function<void()>& work) { excuse_errors_with("database is locked", work); });
  std::list<Repeater> writers;
  for (Cashier& cashier : cashiers) writers.emplace_back(50ms, [&cashier] { cashier.work(); });
  writers.emplace_back(2s,
                       [migrate = transactions_on(source), excuse = crashes_of(sources), step = size_t{0}]() mutable {
                         excuse([&] { migrate(kMigrationsUnderWriters[step++ % kMigrationsUnderWriters.size()]); });
                       });

  // The faults must end before the writers can, as those may be waiting for a frozen node's locks.
  Chaos chaos(tree, victims, seed);
  Cashier::Outcomes total;
  try {
    while (chaos.diary().size() < faults) {
      chaos.strike();
      for (Repeater& writer : writers) writer.check("a writer");
    }
    chaos.end_all_faults();
    for (Repeater& writer : writers) writer.finish();
    tree.wait({}, 2min);
    const std::string refusals = conflicts_in(tree);
    for (const Cashier& cashier : cashiers) {
      const Cashier::Outcomes outcomes = cashier.account(source, refusals);
      if (outcomes.applied == 0) throw Error("a cashier has had no sale applied");
      total.applied += outcomes.applied;
      total.refused += outcomes.refused;
    }
    Cashier::check_counters(source);
    require_same_rows(source, near);
    require_same_rows(source, far);
    require_equal(source, lite);
  } catch (const std::exception& failure) {
    chaos.end_all_faults();
    FAIL(join(chaos.diary(), "\n") << "\n" << failure.what());
  }
  fmt::print("seed {}: through {} faults, {} sales were applied and {} refused\n", seed, faults, total.applied,
             total.refused);
  REQUIRE(total.refused > 0);
}

}  // namespace
}  // namespace fanlog::test
