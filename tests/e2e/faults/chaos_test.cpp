// Real processes and databases under seeded faults. FANLOG_CHAOS_FAULTS and FANLOG_CHAOS_SEED choose how many and
// which, and FANLOG_BACKLOG_MB the size of the backlog that crosses a bad link.
#include "tests/e2e/rig/chaos.h"

#include <fmt/core.h>

#include <atomic>
#include <catch2/catch.hpp>
#include <list>
#include <thread>

#include "support/error.h"
#include "support/text/text.h"
#include "tests/e2e/rig/bank.h"
#include "tests/e2e/rig/seeds.h"
#include "tests/e2e/rig/small_tree.h"
#include "tests/e2e/rig/status_json.h"
#include "tests/e2e/rig/workload.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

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

Observer::Query query_on(const FragileServer& server, const Database& database) {
  return [&server, database, session = std::shared_ptr<Session>(), seen = 0](const std::string& query) mutable {
    std::optional<std::string> result;
    server.use(seen, [&] {
      std::shared_ptr<Session> used = session ? std::move(session) : std::make_shared<Session>(database);
      result = read_despite_deadlocks(*used, query);
      session = std::move(used);
    });
    return result;
  };
}

Observer::Query query_on(const SqliteFile& file) {
  return [file](const std::string& query) { return std::optional(file.sql(query)); };
}

using Kind = Chaos::Kind;
using Siege = std::vector<std::pair<Kind, std::string>>;

// The faults that last come three at a time. Those on sinks begin first, as a lock blocks nobody once no changes come.
// None keeps status from the victim of another.
const std::vector<Siege> kSieges = {
    {{Kind::LockTarget, "near"}, {Kind::RefuseLogins, "far"}, {Kind::FreezeWalsender, "hq"}},
    {{Kind::StallReload, "lite"}, {Kind::FillDisk, "far"}, {Kind::Kill, "b"}},
    {{Kind::LockTarget, "far"}, {Kind::Freeze, "lite"}, {Kind::RefuseLogins, "hq"}},
    {{Kind::StallReload, "near"}, {Kind::Kill, "far"}, {Kind::SilenceLink, "the links to a"}},
    {{Kind::FillDisk, "lite"}, {Kind::RefuseLogins, "near"}, {Kind::CrashServer, "hq"}},
    {{Kind::LockTarget, "near"}, {Kind::Freeze, "a"}, {Kind::FillDisk, "mid"}},
    {{Kind::StallReload, "far"}, {Kind::Kill, "lite"}, {Kind::Freeze, "near"}},
    {{Kind::CrashServer, "near"}, {Kind::Kill, "a"}, {Kind::SilenceLink, "the links to mid"}},
    {{Kind::LockTarget, "far"}, {Kind::Kill, "near"}, {Kind::FillDisk, "hq"}},
    {{Kind::RefuseLogins, "near"}, {Kind::Freeze, "mid"}, {Kind::Kill, "hq"}},
};

//   hq -> a, b -> near (PostgreSQL)
//              -> mid -> far (PostgreSQL), lite (SQLite)
struct BankTree {
  BankTree() {
    Bank::create_tables(source);
    source.sql(Observer::kTables);
    for (const auto& [node, login] : victims.logins) login.database.sql("CREATE ROLE " + node + " SUPERUSER LOGIN");
    for (const char* node : {"hq", "mid", "far", "lite"}) {
      victims.fillable_disks[node] = &disks.emplace_back(tree.data_of(node));
    }
    tree.add_origin("hq", source.url("hq")).environment = {"FANLOG_LOAD_PIECE_BYTES=65536"};
    tree.add_relay("a", "hq");
    tree.add_relay("b", "hq");
    tree.add_relay("mid", "a").from = R"(["a", "b"])";
    tree.add_sink("near", "b", near.url("near")).from = R"(["b", "a"])";
    tree.add_sink("far", "mid", far.url("far"));
    tree.add_sink("lite", "mid", lite.url());
    const std::map<std::string, Observer::Symptom> symptoms_of_silence = {{"hq", {"hq", "unreachable"}},
                                                                          {"a", {"mid", "cannot reach a"}},
                                                                          {"b", {"near", "cannot reach b"}},
                                                                          {"mid", {"lite", "unreachable"}}};
    for (const auto& [parent, symptom] : symptoms_of_silence) {
      Proxy& proxy = proxies.emplace_back();
      tree.put_behind(parent, proxy.front(), proxy.back());
      victims.links[fmt::format("the links to {}", parent)] = {&proxy, symptom};
    }
  }

  Repeater reader_of(const Database& target) const {
    return {100ms, [read = query_on(targets, target)] { Bank::check_books(read); }};
  }

  Repeater reader_of(const SqliteFile& target) const {
    return {100ms, [read = query_on(target)] { Bank::check_books(read); }};
  }

  // Commits that are not synchronous stay in memory for a while, so a crash undoes some.
  FragileServer sources{"wal_writer_delay = 200ms\nmax_wal_size = 128MB"};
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

TEST_CASE_METHOD(BankTree, "the bank's books hold through faults, and status tells the truth",
                 "[chaos][slow][sample]") {
  constexpr uint64_t kBriefFaultsBetweenSieges = 7;
  const uint64_t faults = number_from_environment("FANLOG_CHAOS_FAULTS", 20);
  const uint64_t seed = number_from_environment("FANLOG_CHAOS_SEED", 1);
  CAPTURE(seed);

  Bank bank(source, seed);
  // Business is slow except during brief faults, or most of the test's time would go into catching up.
  std::atomic<bool> is_brisk = true;
  Repeater business(5ms, [&, seen = 0]() mutable {
    sources.use(seen, [&] { bank.do_business(); });
    if (!is_brisk) std::this_thread::sleep_for(100ms);
  });
  tree.start();
  tree.wait({}, 2min);
  // The first load is over, and no read is excused from here on.
  Repeater near_reader = reader_of(near);
  Repeater far_reader = reader_of(far);
  Repeater lite_reader = reader_of(lite);
  Observer observer(query_on(sources, source),
                    {{"near", query_on(targets, near)}, {"far", query_on(targets, far)}, {"lite", query_on(lite)}},
                    [&] { return nodes_in_status(tree); }, {});
  Repeater beats(200ms, [&] { observer.beat(); });
  Repeater looks(300ms, [&] { observer.look(); });
  const std::map<std::string, Repeater*> bystanders = {
      {"the bank", &business},           {"a reader of near", &near_reader},
      {"a reader of far", &far_reader},  {"a reader of lite", &lite_reader},
      {"the observer's writer", &beats}, {"the observer", &looks}};
  const auto check_bystanders = [&] {
    for (const auto& [name, bystander] : bystanders) bystander->check(name);
  };

  Chaos chaos(tree, victims, seed);
  const auto has_faults_left = [&] { return chaos.diary().size() < faults; };
  const auto calm_down = [&] {
    is_brisk = false;
    observer.forget_faults();
    chaos.end_all_faults();
    tree.wait({}, 2min);
    check_bystanders();
  };
  try {
    calm_down();
    for (uint64_t round = 0; has_faults_left(); ++round) {
      for (const auto& [kind, victim] : kSieges[(seed - 1 + round) % kSieges.size()]) {
        if (has_faults_left()) observer.expect(chaos.afflict(kind, victim));
        std::this_thread::sleep_for(1s);
      }
      const auto are_all_named = [&] {
        check_bystanders();
        return observer.has_seen_all_named();
      };
      eventually(are_all_named, "the observer to see the faults named", 2min);
      calm_down();
      is_brisk = true;
      for (uint64_t fault = 0; fault < kBriefFaultsBetweenSieges && has_faults_left(); ++fault) {
        chaos.strike();
        check_bystanders();
      }
      calm_down();
    }
    beats.finish();
    looks.finish();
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
  const Observer::Tally tally = observer.tally();
  fmt::print(
      "{} lasting faults were named. Of {} lags, {} were over 5 s, and none was shown more than {:.1f} s too small. {} "
      "more were unknown\n",
      tally.faults_named, tally.lags_compared, tally.large_lags, tally.worst_shortfall.count(), tally.unknown_lags);
  REQUIRE(tally.large_lags > 0);
  REQUIRE(tally.unknown_lags < tally.lags_compared / 10);
}

TEST_CASE("the chaos observer catches a status that lies", "[chaos]") {
  nlohmann::json shown = {{"name", "till"}, {"state", "streaming"}, {"lag_seconds", 0}, {"error", nullptr}};
  const auto frozen_target = [](const std::string&) { return std::optional<std::string>("0"); };
  const auto status = [&] { return nlohmann::json{{"till", shown}, {"hq", {{"state", "unreachable"}}}}; };
  Observer observer(frozen_target, {{"till", frozen_target}}, status, {.lag_error = 10ms, .unnamed = 10ms});
  observer.beat();
  observer.expect({"till", "pid 17"});
  std::this_thread::sleep_for(20ms);

  shown["error"] = "apply waits for pid 17";
  CHECK_THROWS_WITH(observer.look(), Catch::Contains("s behind, and status shows"));
  shown["lag_seconds"] = nullptr;
  CHECK_THROWS_WITH(observer.look(), Catch::Contains("streams with no lag known"));
  shown["lag_seconds"] = 3600;
  CHECK_NOTHROW(observer.look());
  shown["error"] = "the disk is full";
  CHECK_THROWS_WITH(observer.look(), Catch::Contains("does not say \"pid 17\" of till"));
  observer.forget_faults();
  observer.expect({"till", "unreachable"});
  std::this_thread::sleep_for(20ms);
  CHECK_THROWS_WITH(observer.look(), Catch::Contains("does not say \"unreachable\" of till"));
}

TEST_CASE("a backlog crosses a link that is cut every 2 s with little sent twice", "[backlog][slow]") {
  constexpr uint64_t kHundredMegabits = 12'500'000;
  constexpr uint64_t kRowsInMegabyte = 8;
  const uint64_t megabytes = number_from_environment("FANLOG_BACKLOG_MB", 100);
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
