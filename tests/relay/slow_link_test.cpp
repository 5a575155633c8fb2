// Thin links, long links and both, on the fake network.
#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "tests/relay/simulation.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;
using Shape = Cluster::Shape;

constexpr Shape kWorstLink{2000, 1500ms};

// hq -> eu -> paris, where the last link is the one that a test shapes.
struct Outpost : Simulation {
  Outpost() {
    options = {};
    add("eu", Role::Relay, {"hq"});
    add("paris", Role::Sink, {"eu"});
    on_send = [this, count_bytes = on_send](const std::string& from, const std::string& to, const link::Message& sent) {
      count_bytes(from, to, sent);
      if (std::holds_alternative<link::Hello>(sent.body) && from == "paris" && to == "eu") ++sessions;
    };
  }

  // Returns how many seconds it took, and fails the test after `most`.
  double run_until(const std::function<bool()>& holds, std::chrono::seconds most) {
    const Instant start = now();
    while (!holds()) {
      if (now() > start + most) FAIL("it takes more than " << most.count() << " s");
      run_for(step, step);
    }
    return std::chrono::duration<double>(now() - start).count();
  }

  bool has_caught_up(const std::string& name, const FrameMaker& maker, LaneId lane = kLiveLane) {
    return queue(name).state(lane).value_or(LaneState{}).next == maker.count();
  }
  double await_changes(std::chrono::seconds most) {
    return run_until([this] { return has_caught_up("paris", live); }, most);
  }
  bool is_unreachable(const std::string& name) { return report(name, "hq").role.state == NodeState::Unreachable; }

  void connect() {
    for (const char* name : {"hq", "eu", "paris"}) start(name);
    append(1);
    await_changes(60s);
    run_for(10s, step);
    sessions = 0;
  }

  void add_to_load(int frames, size_t bytes) {
    for (int i = 0; i < frames; ++i) queue("hq").append(load.next(bytes));
  }

  FrameMaker load = FrameMaker::side_lane(key("hq"), 1, {"paris"});
  std::chrono::milliseconds step = 50ms;
  int sessions = 0;
};

TEST_CASE_METHOD(Outpost, "any link is kept and filled, whichever end dials it", "[shaped]") {
  const Shape link = GENERATE(Shape{2000}, kWorstLink, Shape{8000, 750ms}, Shape{100'000, 1500ms});
  const bool parent_dials = GENERATE(false, true);
  CAPTURE(link.bytes_per_second, link.delay.count(), parent_dials);
  if (parent_dials) file.topology.nodes.at("eu").address.reset();
  shape("eu", "paris", link);
  connect();

  append(2, 40 * link.bytes_per_second);
  const double seconds = run_until([&] { return has_caught_up("paris", live) || is_unreachable("paris"); }, 200s);
  CHECK(has_all_frames("paris"));
  CHECK(sessions == 0);
  // Pings and offers take a tenth of the thinnest link, and a window needs a few round trips to open.
  CHECK(seconds < 80 / 0.7);
}

TEST_CASE_METHOD(Outpost, "jitter of seconds ends no session", "[shaped]") {
  shape("eu", "paris", {8000, 500ms});
  latency = [random = std::mt19937(1)]() mutable { return std::chrono::milliseconds(random() % 1500); };
  connect();
  append(10, 30'000);
  await_changes(90s);
  CHECK(sessions == 0);
}

TEST_CASE_METHOD(Outpost, "a link is kept busy while lost packets hold its deliveries up", "[shaped]") {
  shape("eu", "paris", {8000, 750ms});
  connect();
  append(4, 160'000);
  for (int i = 0; i < 10; ++i) {
    run_for(6s, step);
    stall("eu", "paris", true);
    run_for(4s, step);
    stall("eu", "paris", false);
  }
  run_for(step, step);
  CHECK(has_all_frames("paris"));
  CHECK(sessions == 0);
}

TEST_CASE_METHOD(Outpost, "a change does not wait for the rows of a load", "[shaped]") {
  const Shape link = GENERATE(Shape{2000}, Shape{8000, 750ms}, Shape{100'000, 20ms});
  CAPTURE(link.bytes_per_second);
  shape("eu", "paris", link);
  connect();
  add_to_load(8, 1'000'000);
  run_for(15s, step);
  for (int i = 0; i < 5; ++i) {
    append(1);
    await_changes(link.bytes_per_second < 100'000 ? 5s : 1s);
    run_for(2s, step);
  }
  CHECK(bytes_sent_to["paris"] > 15 * link.bytes_per_second);
  CHECK_FALSE(has_caught_up("paris", load, 1));

  // A backlog of changes gets most of the link too.
  append(10, link.bytes_per_second);
  await_changes(20s);
}

TEST_CASE_METHOD(Outpost, "a fast and long link holds more than a parent keeps in memory", "[shaped]") {
  constexpr uint64_t kRate = 10'000'000;
  shape("eu", "paris", {kRate, 1500ms});
  connect();
  append(100, 1'000'000);
  uint64_t most = 0;
  run_until(
      [&] {
        const uint64_t arrived = 1'000'000 * queue("paris").state(kLiveLane)->next.value();
        most = std::max(most, bytes_sent_to["paris"] - std::min(arrived, bytes_sent_to["paris"]));
        return has_caught_up("paris", live);
      },
      45s);
  CHECK(most > kRate * 3 / 2);
}

TEST_CASE_METHOD(Outpost, "a link that becomes long or thin is followed", "[shaped]") {
  shape("eu", "paris", {100'000});
  connect();
  append(10, 50'000);
  await_changes(10s);

  shape("eu", "paris", {100'000, 1400ms});
  append(60, 50'000);
  await_changes(70s);

  run_for(30s, step);
  shape("eu", "paris", {2000});
  append(1, 100'000);
  await_changes(80s);
  CHECK(sessions == 0);
}

TEST_CASE_METHOD(Outpost, "small frames cost a thin link less than their own bytes", "[shaped]") {
  shape("eu", "paris", {8000, 100ms});
  connect();
  bytes_sent_to["paris"] = wire_bytes[{"eu", "paris"}] = 0;
  append(1000, 20);
  await_changes(60s);
  CHECK(has_all_frames("paris"));
  CHECK(wire_bytes[{"eu", "paris"}] < bytes_sent_to["paris"]);
}

TEST_CASE_METHOD(Outpost, "a silent parent is left within 5 s on a good link, and in time on a long one", "[shaped]") {
  const bool is_long = GENERATE(false, true);
  add("us", Role::Relay, {"hq"});
  move("paris", {"eu", "us"});
  shape("eu", "paris", is_long ? kWorstLink : Shape{10'000'000, 50ms});
  start("us");
  connect();
  run_until([&] { return report("paris").parent == "eu"; }, 60s);
  run_for(10s, step);
  freeze("eu", true);
  append(1);
  run_until([&] { return sessions > 0 && has_caught_up("paris", live); }, is_long ? 35s : 5s);
  run_for(3s, step);
  const std::vector<Trouble> troubles = report("paris").troubles;
  REQUIRE(troubles.size() == 1);
  CHECK(troubles[0].severity == Severity::Warning);
  CHECK(troubles[0].cause == "cannot reach eu at eu:1: it does not answer");
  freeze("eu", false);
  run_until([&] { return report("paris").troubles.empty(); }, 60s);
}

TEST_CASE_METHOD(Outpost, "a child is unreachable once its link's patience is over", "[shaped]") {
  const bool is_long = GENERATE(false, true);
  if (is_long) shape("eu", "paris", kWorstLink);
  connect();
  stall("paris", "eu", true);
  const double seconds = run_until([&] { return is_unreachable("paris"); }, is_long ? 35s : 6s);
  CHECK(seconds > (is_long ? 20 : 2));
}

TEST_CASE_METHOD(Outpost, "a child that takes minutes for a frame is not evicted", "[shaped]") {
  options = Cluster().options;
  file.topology.nodes.at("eu").queue.max_bytes = 200'000;
  shape("eu", "paris", kWorstLink);
  connect();
  append(4, 80'000);
  await_changes(300s);
  CHECK(has_all_frames("paris"));
  CHECK(queue("paris").signals().gap().empty());
}

TEST_CASE_METHOD(Outpost, "a load is not given up while the parent that has it is being dialled", "[shaped]") {
  add("us", Role::Relay, {"hq"});
  move("paris", {"eu", "us"});
  shape("eu", "paris", {100'000, 1500ms});
  connect();
  add_to_load(3, 1000);
  run_until([&] { return has_caught_up("paris", load, 1); }, 30s);
  cut("us", "hq", true);
  start("us");
  run_for(2s, step);
  reset("eu", "paris");
  queue("hq").append(load.last());
  run_until([&] { return has_caught_up("paris", load, 1); }, 40s);
  CHECK_FALSE(queue("paris").state(1)->abandoned);
}

TEST_CASE_METHOD(Outpost, "the topology of a thousand sinks crosses the thinnest link in one session", "[shaped]") {
  shape("eu", "paris", kWorstLink);
  connect();
  for (int i = 0; i < 1000; ++i) add(fmt::format("shop{}", i), Role::Sink, {"paris"});
  CHECK(activate().size() > 60'000);
  step = 250ms;
  run_until([&] { return report("paris", "hq").topology_version == 2; }, 60s);
  CHECK(sessions == 0);
}

TEST_CASE_METHOD(Outpost, "the reports of many sinks leave a thin link usable", "[shaped]") {
  constexpr int kShops = 200;
  add("mall", Role::Relay, {"paris"});
  link::Reports reports;
  for (int i = 0; i < kShops; ++i) {
    const std::string name = fmt::format("shop{}", i);
    add(name, Role::Sink, {"mall"});
    reports.reports.push_back({{.name = name, .stream = "hq", .role = {.state = NodeState::Streaming}}});
  }
  const Shape link = GENERATE(Shape{2000}, kWorstLink);
  shape("eu", "paris", link);
  step = 100ms;
  connect();
  start("mall");
  run_for(1s, step);
  std::mt19937_64 random(1);
  const auto report_for = [&](int seconds) {
    for (int i = 0; i < seconds; ++i) {
      for (link::PassedReport& passed : reports.reports) {
        passed.stamp = wall_time();
        passed.report.role.total_bytes = random();
        passed.report.queue_bytes = random();
      }
      inject("mall", "paris", reports);
      run_for(1s, step);
    }
  };

  report_for(35);
  append(1, 30'000);
  for (int i = 0; i < 6; ++i) {
    report_for(5);
    const std::vector<NodeReport> known = board("hq").reports();
    CHECK(known.size() == kShops + 4);
    CHECK(std::none_of(known.begin(), known.end(),
                       [](const NodeReport& each) { return each.role.state == NodeState::Unreachable; }));
  }
  CHECK(has_all_frames("paris"));
  CHECK(sessions == 0);

  // What is new goes ahead of what only repeats itself.
  reports.reports[kShops / 2].report.role.state = NodeState::Halted;
  reports.reports[kShops / 2].urgent = true;
  report_for(5);
  CHECK(report("shop100", "hq").role.state == NodeState::Halted);
}

TEST_CASE_METHOD(Outpost, "slow children that load do not wait for each other", "[shaped]") {
  std::vector<std::string> shops;
  for (int i = 0; i < 30; ++i) {
    add(shops.emplace_back(fmt::format("shop{}", i)), Role::Sink, {"eu"});
    shape("eu", shops.back(), {50'000});
  }
  start_all();
  append(1);
  load = FrameMaker::side_lane(key("hq"), 1, shops);
  add_to_load(1, 1'000'000);
  const auto has_load = [&](const std::string& shop) { return has_caught_up(shop, load, 1); };
  run_until([&] { return std::all_of(shops.begin(), shops.end(), has_load); }, 28s);
  for (const std::string& shop : shops) CHECK(load.is_held_by(queue(shop)));
}

TEST_CASE_METHOD(Outpost, "a checkpoint and a recall cross a thin link that keeps being cut", "[shaped]") {
  const auto recovery = [this]() -> link::OriginRecovery& { return protocol("hq").stream("hq").origin_recovery(); };
  file.topology.nodes.at("eu").queue = {.linear = true, .keep = 1h};
  shape("hq", "eu", {8000, 250ms});
  step = 100ms;
  connect();
  const std::string checkpoint = noise(200'000);
  recovery().keep({1, checkpoint});
  for (int i = 0; i < 5; ++i) {
    run_for(6s, step);
    append(1);
    await_changes(4s);
    run_for(6s, step);
    reset("hq", "eu");
  }
  for (int i = 0; i < 40; ++i) append(1, 10'000 + i);
  await_changes(90s);

  stop("hq");
  disk("hq").remove("/streams/hq");
  start("hq");
  run_until([&] { return !recovery().recover({}).chosen_child.empty(); }, 40s);
  for (int i = 0; i < 5 && !recovery().recover({}).is_done; ++i) {
    run_for(25s, step);
    reset("hq", "eu");
  }
  CHECK(recovery().recover({}).is_done);
  CHECK((recovery().recover({}).checkpoint_copy == checkpoint));
  CHECK(live.is_held_by(queue("hq"), 1));
}

TEST_CASE("only a peer that reads bundles gets them, and a malformed one is refused") {
  std::vector<std::string> wire;
  link::Bundler bundler([&](const std::string& bytes, const link::Chunk* /*chunk*/) { wire.push_back(bytes); });
  const auto send_three = [&](uint16_t revision) {
    wire.clear();
    bundler.on_received({.revision = revision});
    for (uint64_t session = 0; session < 3; ++session) bundler.send({session, 1, "hq", link::Document{noise(200)}});
    bundler.flush();
  };
  send_three(0);
  REQUIRE(wire.size() == 3);
  CHECK(link::decode(wire[2], "").session == 2);

  send_three(link::kRevision);
  REQUIRE(wire.size() == 1);
  link::Unbundler messages(wire[0], "");
  for (uint64_t session = 0; session < 3; ++session) CHECK(messages.next().value().session == session);
  CHECK_FALSE(messages.next());
  CHECK_THROWS(link::Unbundler(std::string_view(wire[0]).substr(0, 50), "").next());
  CHECK_THROWS_WITH(link::Unbundler({"\0\2\xff\xff\xff\x7f", 6}, "").next(), Catch::Contains("limit"));
}

TEST_CASE("the small chunks of one turn share a message, which only a thin link compresses") {
  std::vector<std::string> wire;
  link::Bundler bundler([&](const std::string& bytes, const link::Chunk* /*chunk*/) { wire.push_back(bytes); });
  bundler.on_received({});
  const std::string small(300, 'a');
  const std::string large(30'000, 'b');
  const auto send = [&](const std::string& bytes, bool is_thin) {
    bundler.send({1, 1, "hq", link::Chunk{.frame_size = 1, .bytes = bytes, .is_worth_compressing = is_thin}});
  };
  const bool is_thin = GENERATE(false, true);
  send(small, is_thin);
  send(small, is_thin);
  send(large, false);

  REQUIRE(wire.size() == 2);
  CHECK((wire[0].size() < 2 * small.size()) == is_thin);
  link::Unbundler messages(wire[0], "");
  for (int i = 0; i < 2; ++i) CHECK(std::get<link::Chunk>(messages.next().value().body).bytes == small);
  CHECK_FALSE(messages.next());
  CHECK(std::get<link::Chunk>(link::decode(wire[1], large).body).bytes == large);
}

}  // namespace
}  // namespace fanlog::test
