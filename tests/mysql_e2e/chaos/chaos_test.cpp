// The chaos test of tests/e2e/faults, with MariaDB or MySQL as the source and as a target. FANLOG_CHAOS_FAULTS and
// FANLOG_CHAOS_SEED choose how many faults there are, and which.
#include <catch2/catch.hpp>
#include <cstdlib>
#include <list>
#include <thread>

#include "support/error.h"
#include "support/text/text.h"
#include "tests/e2e/rig/bank.h"
#include "tests/e2e/rig/status_json.h"
#include "tests/e2e/rig/workload.h"
#include "tests/harness/mysql/compare_mysql.h"
#include "tests/harness/poll.h"
#include "tests/mysql_e2e/chaos/fragile_mysql.h"
#include "tests/mysql_e2e/chaos/mysql_bank.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;
using Kind = Chaos::Kind;

uint64_t chaos_setting(const char* name, uint64_t otherwise) {
  const char* chosen = std::getenv(name);
  return chosen != nullptr && *chosen != '\0' ? std::stoull(chosen) : otherwise;
}

// These faults last until status has had to name them. None keeps status from the victim of another.
const std::vector<std::vector<std::pair<Kind, std::string>>> kMysqlSieges = {
    {{Kind::LockTarget, "near"}, {Kind::FreezeWalsender, "hq"}},
    {{Kind::RefuseLogins, "near"}, {Kind::CrashServer, "hq"}},
    {{Kind::CrashServer, "near"}, {Kind::RefuseLogins, "hq"}},
};

//   hq -> a, b -> near (MariaDB or MySQL), lite (SQLite)
struct MysqlBankTree {
  MysqlBankTree() {
    MysqlBank::create_tables(source);
    source.sql(Observer::kTables);
    for (const char* node : {"hq", "a", "near"}) victims.fillable_disks[node] = &disks.emplace_back(tree.data_of(node));
    tree.add_origin("hq", source.url("hq")).environment = {"FANLOG_LOAD_PIECE_BYTES=65536"};
    tree.add_relay("a", "hq");
    tree.add_relay("b", "hq");
    tree.add_sink("near", "b", near.url("near")).from = R"(["b", "a"])";
    tree.add_sink("lite", "a", lite.url()).from = R"(["a", "b"])";
    for (const char* parent : {"hq", "a", "b"}) {
      Proxy& proxy = proxies.emplace_back();
      tree.put_behind(parent, proxy.front(), proxy.back());
      victims.links[fmt::format("the links to {}", parent)] = {&proxy};
    }
  }

  // A crash of the targets' server undoes the commits of its last second.
  FragileMysql sources;
  FragileMysql targets{{"--innodb-flush-log-at-trx-commit=0", "--skip-log-bin"}};
  MysqlDatabase source = sources.create_database();
  MysqlDatabase near = targets.create_database();
  std::list<Proxy> proxies;
  Tree tree;
  std::list<FillableDisk> disks;
  SqliteFile lite{tree.folder() / "lite.db"};
  Chaos::Victims victims{.origin = "hq",
                         .nodes = {"hq", "a", "b", "near", "lite"},
                         .disks = {"a", "b", "near", "lite"},
                         .logins = {{"hq", sources.add_login("the source", "hq", source)},
                                    {"near", targets.add_login("the targets' server", "near", near)}},
                         .pace = 0.3};
};

TEST_CASE_METHOD(MysqlBankTree, "the books of a bank on MySQL hold through faults", "[chaos][slow][sample]") {
  constexpr uint64_t kBriefFaultsInRound = 20;
  const uint64_t faults = chaos_setting("FANLOG_CHAOS_FAULTS", 14);
  const uint64_t seed = chaos_setting("FANLOG_CHAOS_SEED", 1);
  CAPTURE(seed);

  MysqlBank bank(source, seed);
  Repeater business(20ms, [&, seen = 0]() mutable { sources.use(seen, [&] { bank.do_business(); }); });
  tree.start();
  tree.wait({}, 2min);
  const Observer::Query on_lite = [this](const std::string& query) { return std::optional(lite.sql(query)); };
  Repeater near_reader(200ms, [read = targets.query_on(near)] { Bank::check_books(read); });
  Repeater lite_reader(200ms, [&] { Bank::check_books(on_lite); });
  Observer observer(sources.query_on(source), {{"near", targets.query_on(near)}, {"lite", on_lite}},
                    [&] { return nodes_in_status(tree); }, {});
  Repeater beats(200ms, [&] { observer.beat(); });
  Repeater looks(500ms, [&] { observer.look(); });
  const std::map<std::string, Repeater*> bystanders = {{"the bank", &business},
                                                       {"a reader of near", &near_reader},
                                                       {"a reader of lite", &lite_reader},
                                                       {"the observer's writer", &beats},
                                                       {"the observer", &looks}};
  const auto check_bystanders = [&] {
    for (const auto& [name, bystander] : bystanders) bystander->check(name);
  };

  Chaos chaos(tree, victims, seed);
  // A frozen source would keep the bank from ever ending.
  const std::unique_ptr<FragileMysql, void (*)(FragileMysql*)> thaw(&sources, [](FragileMysql* server) {
    if (std::uncaught_exceptions() > 0) server->send(SIGCONT);
  });
  const auto calm_down = [&] {
    observer.forget_faults();
    chaos.end_all_faults();
    tree.wait({}, 2min);
    check_bystanders();
  };
  const auto are_all_named = [&] {
    check_bystanders();
    return observer.has_seen_all_named();
  };
  try {
    for (uint64_t round = 0; chaos.diary().size() < faults; ++round) {
      if (round % 3 == 0 && round / 3 < kMysqlSieges.size()) {
        for (const auto& [kind, victim] : kMysqlSieges[(seed - 1 + round / 3) % kMysqlSieges.size()]) {
          observer.expect(chaos.afflict(kind, victim));
          std::this_thread::sleep_for(1s);
        }
        eventually(are_all_named, "the observer to see the faults named", 2min);
        calm_down();
      }
      for (uint64_t fault = 0; fault < kBriefFaultsInRound && chaos.diary().size() < faults; ++fault) {
        chaos.strike();
        check_bystanders();
      }
      calm_down();
    }
    for (Repeater* writer : {&beats, &looks, &business}) writer->finish();
    tree.wait({}, 2min);
    for (Repeater* reader : {&near_reader, &lite_reader}) reader->finish();
  } catch (const std::exception& failure) {
    FAIL(join(chaos.diary(), "\n") << "\n" << failure.what());
  }
  INFO(join(chaos.diary(), "\n"));
  REQUIRE(difference(source, near) == "");
  REQUIRE(difference(source, lite) == "");
  const Observer::Tally tally = observer.tally();
  fmt::print("seed {}: {} faults over {} entries of history. {} lasting faults were named, and {} lags compared\n",
             seed, chaos.diary().size(), source.sql("SELECT last_entry FROM ledger"), tally.faults_named,
             tally.lags_compared);
  REQUIRE(tally.faults_named > 0);
  REQUIRE(tally.lags_compared > 0);
}

}  // namespace
}  // namespace fanlog::test
