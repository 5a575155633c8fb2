// Lag from proofs, between hosts whose clocks have nothing in common.
#include "relay/control/freshness.h"

#include <catch2/catch.hpp>

#include "tests/relay/simulation.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

constexpr Epoch kProvenEpoch = 7;

// A host's clocks, which run with the true time, from starts of their own.
class HostClock final : public Clock {
 public:
  HostClock(const Instant::duration& elapsed, Instant::duration uptime) : elapsed_(elapsed), uptime_(uptime) {}

  Instant now() const override { return Instant(uptime_ + elapsed_); }
  int64_t wall_time() const override {
    return std::chrono::floor<std::chrono::microseconds>(wall_error + elapsed_).count();
  }
  void reboot() { uptime_ = -elapsed_; }

  Instant::duration wall_error = 400'000h;

 private:
  const Instant::duration& elapsed_;
  Instant::duration uptime_;
};

NodeReport sink_at(FrameNumber position) {
  return {.name = "till",
          .role = {.state = NodeState::Streaming, .applied_topology = 1, .epoch = kProvenEpoch, .position = position},
          .received = position,
          .received_epoch = kProvenEpoch};
}

struct TwoHosts {
  TwoHosts() { child.keep_only("till", {}); }

  void prove(FrameNumber frame) { parent.add({kProvenEpoch, frame, parent_clock.now()}); }
  // What the parent makes of the report.
  Freshness hear(const NodeReport& report) {
    parent.note(report, report.role, parent_clock.now());
    return parent.of(report);
  }

  Instant::duration elapsed{};
  HostClock parent_clock{elapsed, 900h};
  HostClock child_clock{elapsed, 5min};
  link::FreshnessTracker parent{parent_clock};
  link::FreshnessTracker child{child_clock};
};

TEST_CASE_METHOD(TwoHosts, "a proof seems no newer than it is, however long its messages take") {
  const auto up = GENERATE(0s, 4s);
  const auto down = GENERATE(0s, 9s);
  child.on_report_sent(41);
  elapsed += up;
  parent.on_report_received("till", 41);
  elapsed += 1s;
  prove(10);
  parent_clock.wall_error += 3h;
  child_clock.wall_error -= 50h;
  link::Offer offer{.epoch = kProvenEpoch};
  parent.attach_proof("till", offer);
  elapsed += down;
  child.on_report_sent(42);
  child.take_proof(std::get<link::Offer>(link::decode(link::encode({.body = offer}), "").body));

  const NodeReport current = sink_at(10);
  child.note(current, current.role, child_clock.now());
  CHECK(child.of(current).copy_age.value() == Approx((up + down).count()));
  const NodeReport behind = sink_at(9);
  child.note(behind, behind.role, child_clock.now());
  CHECK_FALSE(child.of(behind).copy_age);
}

TEST_CASE_METHOD(TwoHosts, "a lag grows without a fresh proof, and for a node that is silent") {
  NodeReport report = sink_at(10);
  CHECK_FALSE(hear(report).copy_age);
  prove(10);
  elapsed += 20s;
  CHECK(hear(report).copy_age == 20);
  prove(10);
  CHECK(parent.of(report).copy_age == 0);

  elapsed += 30s;
  prove(10);
  report.role.state = NodeState::Unreachable;
  CHECK(parent.of(report).copy_age == 30);
}

TEST_CASE_METHOD(TwoHosts, "a table that loads again holds the lag back, and a first load has none") {
  prove(10);
  const bool has_been_whole = GENERATE(false, true);
  if (has_been_whole) hear(sink_at(10));
  NodeReport loading;
  for (FrameNumber frame = 11; frame <= 30; ++frame) {
    elapsed += 1s;
    prove(frame);
    loading = sink_at(frame);
    loading.role.tables_loading = 1;
    hear(loading);
  }
  const Freshness freshness = parent.of(loading);
  CHECK(freshness.queue_age == 0);
  CHECK(freshness.copy_age == (has_been_whole ? std::optional(20.0) : std::nullopt));
  CHECK(freshness.copy_quiet_seconds == 19);
  CHECK(hear(sink_at(30)).copy_age == 0);
}

TEST_CASE_METHOD(TwoHosts, "a target that is set back or emptied loses its proofs") {
  prove(10);
  elapsed += 40s;
  prove(20);
  hear(sink_at(20));
  NodeReport restored = sink_at(15);
  restored.role.state = NodeState::Halted;
  CHECK(hear(restored).copy_age == 40);
  CHECK_FALSE(hear({.name = "till", .role = {.join_request = 1}}).copy_age);
}

TEST_CASE_METHOD(TwoHosts, "a restart counts in the lag, whatever the clocks do meanwhile") {
  prove(10);
  hear(sink_at(10));
  elapsed += 5s;
  prove(20);
  const std::string stored = parent.encode();
  elapsed += 100s;
  SECTION("the wall clock is set back") { parent_clock.wall_error -= 1h; }
  SECTION("the host starts again") { parent_clock.reboot(); }

  link::FreshnessTracker restarted(parent_clock);
  restarted.restore(stored);
  CHECK(restarted.of({.name = "till", .role = {.state = NodeState::Unreachable}}).copy_age == 105);
  const NodeReport later = sink_at(20);
  restarted.note(later, later.role, parent_clock.now());
  CHECK(restarted.of(later).copy_age == 100);
}

TEST_CASE_METHOD(TwoHosts, "a day of proofs takes little room, and keeps a lag exact to a thousandth") {
  constexpr int kDay = 86'400;
  prove(1);
  hear(sink_at(1));
  for (int second = 1; second <= kDay; ++second) {
    elapsed += 1s;
    prove(1 + second);
    if (second % 21'600 == 0) CHECK(parent.encode().size() < 100'000);
  }
  for (const int age : {60, 3600, 80'000}) {
    const double lag = hear(sink_at(1 + kDay - age)).copy_age.value();
    CHECK(lag >= age);
    CHECK(lag <= age * 1.001);
  }
  hear(sink_at(1 + kDay));
  CHECK(parent.encode().size() < 500);
}

TEST_CASE("proofs go down an idle tree, and stop where it is cut") {
  Simulation tree;
  tree.add("eu", Role::Relay, {"hq"});
  tree.add("paris", Role::Sink, {"eu"});
  tree.start_all();
  tree.append(3, 100, {"paris"});
  const auto idle_for = [&](int seconds) {
    for (int second = 0; second < seconds; ++second) {
      const NodeReport origin = tree.report("hq");
      tree.board("hq").freshness().add({origin.received_epoch, origin.received, tree.now()});
      tree.run_for(1s);
    }
  };
  const auto own_lag = [&] { return tree.report("paris").freshness.value().queue_age.value(); };
  idle_for(10);
  CHECK(own_lag() < 5);
  CHECK(tree.report("paris", "hq").freshness.value().queue_age.value() < 1.1);

  tree.freeze("eu", true);
  idle_for(20);
  CHECK(own_lag() >= 20);
  CHECK(own_lag() < 25);
  CHECK(tree.report("paris", "hq").freshness.value().queue_age.value() >= 19);
}

}  // namespace
}  // namespace fanlog::test
