// Which frame format an origin may write, and what a frame of the newest costs each child.
#include <catch2/catch.hpp>

#include "tests/relay/simulation.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

struct MixedTree : Simulation {
  MixedTree() {
    add("hub", Role::Relay, {"hq"});
    add("paris", Role::Sink, {"hub"});
    add("rome", Role::Sink, {"hub"});
  }

  int settled_format() {
    run_for(3s);
    return board("hq").common_format();
  }
};

TEST_CASE_METHOD(MixedTree, "the format rises only once every node has said that it reads it", "[formats]") {
  for (const char* name : {"hq", "hub", "paris"}) start(name);
  CHECK(settled_format() == 1);
  start("rome");
  board("rome").claim_format(1);
  CHECK(settled_format() == 1);
  stop("rome");
  start("rome");
  CHECK(settled_format() == 2);
}

TEST_CASE_METHOD(MixedTree, "an offline node's format is remembered through restarts above it", "[formats]") {
  const int format = GENERATE(1, 2);
  start_all();
  board("rome").claim_format(static_cast<FrameFormat>(format));
  run_for(3s);
  stop("rome");
  run_for(6s);
  for (const char* name : {"hq", "hub"}) stop(name);
  for (const char* name : {"hq", "hub"}) start(name);
  CHECK(board("hq").common_format() == format);
  CHECK(settled_format() == format);
  CHECK(report("rome", "hq").frame_format == format);
}

TEST_CASE_METHOD(MixedTree, "the format steps back for a node that is added or downgraded", "[formats]") {
  start_all();
  REQUIRE(settled_format() == 2);
  add("oslo", Role::Sink, {"hub"});
  activate();
  CHECK(board("hq").common_format() == 1);
  start("oslo");
  CHECK(settled_format() == 2);

  board("paris").claim_format(1);
  CHECK(settled_format() == 1);
  file.topology.nodes.erase("paris");
  stop("paris");
  activate();
  CHECK(settled_format() == 2);
}

TEST_CASE_METHOD(MixedTree, "a node that was never heard from holds the format back only if it may have a position",
                 "[formats]") {
  for (const char* name : {"hq", "hub", "paris"}) start(name);
  board("hq").await_unheard(true);
  add("oslo", Role::Sink, {"hub"});
  activate();
  CHECK(settled_format() == 1);
  start("rome");
  CHECK(settled_format() == 2);

  start("oslo");
  board("oslo").claim_format(1);
  CHECK(settled_format() == 1);
  stop("oslo");
  CHECK(settled_format() == 1);
}

TEST_CASE_METHOD(MixedTree, "a keeper that was never heard from holds the format back", "[formats]") {
  const uint32_t copies = GENERATE(1, 2);
  file.topology.nodes.at("hq").copies = copies;
  start("hq");
  board("hq").await_unheard(false);
  CHECK(settled_format() == (copies == 1 ? 2 : 1));
}

TEST_CASE_METHOD(MixedTree, "an old child is led past later frames only if it has not joined", "[formats]") {
  const bool has_joined = GENERATE(false, true);
  for (const char* name : {"hq", "hub", "rome"}) start(name);
  board("rome").claim_format(1);
  board("rome").publish({.join_request = has_joined ? 0U : 1U}, true);
  for (const FrameFormat format : {1, 2, 2, 1, 1}) {
    live.format = format;
    append(1);
  }
  run_for(1s);
  // The lane itself knows where the origin stepped back.
  std::mt19937 random(1);
  lose_power("hub", random);
  start("hub");
  std::optional<link::OfferedLane> offered;
  on_send = [&](const std::string& /*from*/, const std::string& to, const link::Message& message) {
    const auto* offer = std::get_if<link::Offer>(&message.body);
    if (offer != nullptr && to == "rome" && !offer->lanes.empty()) offered = offer->lanes.front();
  };
  run_for(8s);
  on_send = [](const std::string&, const std::string&, const link::Message&) {};
  REQUIRE(offered);
  CHECK(offered->format_1_from == 3);
  CHECK(offered->first == (has_joined ? 0 : 3));
}

TEST_CASE_METHOD(MixedTree, "a relay passes on the part of a report that is for later releases", "[formats]") {
  for (const char* name : {"hq", "hub", "rome"}) start(name);
  run_for(2s);
  freeze("rome", true);
  NodeReport later = report("rome");
  later.frame_format = 3;
  later.extension = "unknown";
  inject("rome", "hub", link::Reports{{{later, INT64_MAX, true}}});
  run_for(1s);
  CHECK(report("rome", "hq").extension == "unknown");
  CHECK(report("rome", "hq").frame_format == 3);
}

TEST_CASE_METHOD(MixedTree, "a child gets a short proof only if it cannot be a parent", "[formats]") {
  std::vector<std::string> sinks{"paris", "rome"};
  for (int i = 0; i < 100; ++i) sinks.push_back("shop" + std::to_string(i));
  file.topology.nodes.at("paris").address.reset();
  start_all();
  run_for(1s);
  append(1, 10, sinks);
  run_for(1s);
  REQUIRE(has_all_frames("paris"));
  CHECK(queue("paris").newest(kLiveLane)->bytes().size() < 600);
  // Other sinks could be moved beneath one that has an address.
  CHECK(queue("rome").newest(kLiveLane)->bytes().size() > 4000);
  for (int i = 0; i < 20; ++i) CHECK(queue("hub").newest(kLiveLane)->covers({sink_id("new" + std::to_string(i))}));
}

}  // namespace
}  // namespace fanlog::test
