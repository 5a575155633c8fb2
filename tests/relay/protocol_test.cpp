#include <catch2/catch.hpp>

#include "tests/relay/simulation.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;

// hq -> eu -> paris and rome
struct Chain : Simulation {
  Chain() {
    add("eu", Role::Relay, {"hq"});
    add("paris", Role::Sink, {"eu"});
    add("rome", Role::Sink, {"eu"});
  }

  FrameNumber first(const std::string& name) { return queue(name).state(kLiveLane).value().first; }
  void flow(std::chrono::seconds time) {
    for (int i = 0; i < time.count() * 5; ++i) {
      append(1, 100, {"paris", "rome"});
      run_for(200ms);
    }
  }
};

// The same with a second relay, us.
struct Fork : Chain {
  Fork() { add("us", Role::Relay, {"hq"}); }
};

TEST_CASE_METHOD(Chain, "an origin sends only what is synced") {
  start_all();
  syncing = false;
  append(3);
  run_for(2s);
  CHECK_FALSE(queue("eu").state(kLiveLane));
  queue("hq").sync_live();
  run_for(200ms);
  CHECK(has_all_frames("paris"));
}

TEST_CASE_METHOD(Chain, "frames are deleted once every child has synced them and the role has released them") {
  for (const char* name : {"hq", "eu", "paris"}) start(name);
  append(100);
  queue("hq").sync_live();
  syncing = false;
  run_for(1s);
  queue("hq").tidy();
  CHECK(first("hq") == 0);
  syncing = true;
  run_for(1s);
  CHECK(first("hq") > 80);
  CHECK(first("eu") == 0);
  start("rome");
  run_for(1s);
  CHECK(first("eu") > 80);
  CHECK(has_all_frames("rome"));
  queue("rome").release(kLiveLane, 50);
  run_for(1s);
  CHECK((first("rome") > 30 && first("rome") <= 50));
}

TEST_CASE_METHOD(Chain, "a frozen child costs a window and does not hold up its sibling") {
  start_all();
  append(1);
  run_for(1s);
  freeze("rome", true);
  append(80, 256 << 10);
  run_for(1s);
  CHECK(has_all_frames("paris"));
  CHECK(bytes_sent_to["rome"] < 9 << 20);
  run_for(5s);
  CHECK(report("rome", "hq").role.state == NodeState::Unreachable);
  CHECK(report("eu", "hq").role.state == NodeState::Streaming);
  freeze("rome", false);
  run_for(2s);
  CHECK(has_all_frames("rome"));
}

TEST_CASE_METHOD(Chain, "a child gets its max_rate and no more, also after a pause, and its sibling does not wait") {
  constexpr uint64_t kRate = 50'000;
  const size_t frame_bytes = GENERATE(size_t{5'000}, size_t{300'000});
  file.topology.nodes.at("rome").max_rate = kRate;
  start_all();
  append(1);
  run_for(5s);
  append(static_cast<int>(6 * kRate / frame_bytes), frame_bytes);
  for (int second = 0; second < 5; ++second) {
    bytes_sent_to["rome"] = 0;
    run_for(1s);
    CHECK(has_all_frames("paris"));
    // A chunk is a tenth of a second's worth, and a twentieth can be saved up.
    CHECK(bytes_sent_to["rome"] <= kRate * 115 / 100);
    CHECK(bytes_sent_to["rome"] >= kRate * 70 / 100);
  }
  run_for(3s);
  CHECK(has_all_frames("rome"));
}

TEST_CASE_METHOD(Chain, "an empty sink waits to be told where to start, and wishes only once it has a place") {
  for (const char* name : {"hq", "eu"}) start(name);
  append(10);
  start("paris", true);
  start("rome", true);
  board("paris").publish({.join_request = 9}, true);
  run_for(2s);
  CHECK_FALSE(queue("paris").state(kLiveLane));
  CHECK(report("paris", "hq").role.join_request == 0);

  const uint64_t activity = queue("hq").signals().activity();
  queue("paris").start_at(std::nullopt);
  queue("rome").start_at(4);
  run_for(200ms);
  CHECK(first("paris") == 9);
  CHECK(first("rome") == 4);
  CHECK(report("paris", "hq").role.join_request == 9);
  CHECK(queue("hq").signals().activity() != activity);
}

TEST_CASE_METHOD(Chain, "a gap is named, and starting over ends it") {
  start_all();
  append(100);
  run_for(1s);
  stop("paris");
  disk("paris").remove("/streams");
  start("paris");
  run_for(1s);
  CHECK_THAT(queue("paris").signals().gap(), Contains("no parent can serve frame 0: eu starts at"));
  queue("paris").start_over();
  run_for(1s);
  CHECK(queue("paris").signals().gap().empty());
  CHECK(first("paris") == 99);
}

TEST_CASE_METHOD(Chain, "another history makes a relay start over, and gives its sinks a gap") {
  start_all();
  append(5);
  run_for(1s);
  stop("hq");
  disk("hq").remove("/streams");
  start("hq");
  live = FrameMaker(key("hq"), {.epoch = GENERATE(7, 8)});
  append(10, 50);
  run_for(2s);
  CHECK(queue("eu").state(kLiveLane)->next == 5);
  CHECK(report("eu", "hq").role.state == NodeState::Halted);
  CHECK_THAT(report("eu", "hq").role.error, Contains("hq has another history"));
  run_for(5s);
  CHECK(live.is_held_by(queue("eu")));
  CHECK_THAT(queue("paris").signals().gap(), Contains("eu has another history"));
}

TEST_CASE_METHOD(Chain, "a frame that the origin did not sign is rejected, and is no gap") {
  start_all();
  live.use_key(key("eu"));
  append(1);
  run_for(5s);
  CHECK_FALSE(queue("eu").state(kLiveLane));
  CHECK_THAT(report("eu").role.error, Contains("did not sign"));
  CHECK(queue("eu").signals().gap().empty());
}

TEST_CASE_METHOD(Chain, "a child may speak only for those beneath it, and pull only its own lanes") {
  start_all();
  append(1);
  queue("hq").append(FrameMaker::side_lane(key("hq"), 1, {"rome"}).next());
  run_for(1s);
  const uint64_t sent = bytes_sent_to["paris"];
  const NodeReport lie{.name = "rome", .stream = "hq", .role = {.state = NodeState::Halted}};
  inject("paris", "eu", link::Reports{{{lie, INT64_MAX, true}}});
  inject("paris", "eu", link::Pull{.lane = 1, .id = 99, .from = 0, .window = 1000});
  run_for(200ms);
  CHECK(report("rome", "eu").role.state == NodeState::Starting);
  CHECK(bytes_sent_to["paris"] == sent);
}

TEST_CASE_METHOD(Fork, "a child moves to its next parent and back") {
  move("paris", {"eu", "us"});
  start_all();
  flow(1s);
  CHECK(report("paris").parent == "eu");
  const bool silent = GENERATE(true, false);
  freeze("eu", silent);
  cut("eu", "hq", !silent);
  flow(6s);
  CHECK(report("paris", "hq").parent == "us");
  CHECK(has_all_frames("paris"));
  freeze("eu", false);
  cut("eu", "hq", false);
  flow(3s);
  CHECK(report("paris", "hq").parent == "eu");
  CHECK(has_all_frames("paris"));
  CHECK(first("us") > 0);
}

TEST_CASE_METHOD(Fork, "there is no gap while a parent has not answered") {
  move("paris", {"eu", "us"});
  start_all();
  flow(8s);
  stop("us");
  stop("paris");
  disk("paris").remove("/streams");
  start("paris");
  run_for(6s);
  CHECK(queue("paris").signals().gap().empty());
  CHECK_THAT(report("paris").role.error, Contains("cannot reach us at us:1"));
  start("us");
  run_for(2s);
  CHECK_THAT(queue("paris").signals().gap(), Contains("eu starts at") && Contains("us starts at"));
}

TEST_CASE_METHOD(Fork, "a moved sink drains its former parent of what the new one has without its rows") {
  add("boston", Role::Sink, {"us"});
  for (const char* name : {"hq", "eu", "us", "paris", "rome"}) start(name);
  flow(1s);
  stop("paris");
  for (int i = 0; i < 10; ++i) {
    append(2);
    flow(1s);
  }
  FrameMaker load = FrameMaker::side_lane(key("hq"), 1, {"paris"});
  queue("hq").append(load.last());
  run_for(1s);
  move("paris", {"us"});
  activate();
  flow(1s);
  CHECK(first("eu") == 0);

  start("paris");
  flow(2s);
  CHECK(has_all_frames("paris"));
  CHECK(load.is_held_by(queue("paris")));
  CHECK(report("paris").parent == "us");

  stop("paris");
  stop("eu");
  start("eu");
  const FrameNumber left_at = live.count();
  flow(8s);
  CHECK(first("eu") > left_at);
}

TEST_CASE_METHOD(Fork, "a relay passes on frames that lack one sink's rows") {
  add("ny", Role::Relay, {"us"});
  add("boston", Role::Sink, {"ny"});
  for (const char* name : {"hq", "us"}) start(name);
  append(10, 100, {"paris", "boston"});
  run_for(1s);
  move("paris", {"ny"});
  activate();
  for (const char* name : {"ny", "boston", "paris"}) start(name);
  run_for(2s);
  CHECK(has_all_frames("boston"));
  CHECK_FALSE(queue("paris").state(kLiveLane));
  start("eu");
  run_for(2s);
  CHECK(has_all_frames("paris"));
}

TEST_CASE_METHOD(Fork, "a node whose only parent is gone learns of its new one") {
  start_all();
  append(3);
  run_for(1s);
  stop("eu");
  file.topology.nodes.erase("eu");
  move("paris", {"us"});
  move("rome", {"us"});
  cut("rome", "hq", true);
  const std::string document = activate();
  append(3);
  run_for(3s);
  CHECK(has_all_frames("paris"));
  CHECK(report("rome").topology_version == 1);

  disk("rome").replace_file("/data/rome/topology.new", document);
  run_for(2s);
  CHECK(has_all_frames("rome"));
  CHECK_FALSE(disk("rome").open("/data/rome/topology.new"));
}

TEST_CASE_METHOD(Chain, "a document spreads upwards too, and a relay gains a stream") {
  start_all();
  run_for(1s);
  add("depot", Role::Origin, {});
  add("till", Role::Sink, {});
  file.topology.nodes.at("till").parents = {{"depot", {"eu"}}};
  file.topology.nodes.at("eu").parents["depot"] = {"depot"};
  activate();
  start("depot");
  start("till");
  FrameMaker stock(key("depot"));
  queue("depot", "depot").append(stock.next());
  append(2);
  run_for(2s);
  CHECK(stock.is_held_by(queue("till", "depot")));
  CHECK(has_all_frames("paris"));
  CHECK(std::get<ControlReply>(ask("depot", {})).reports.at(0).topology_version == 2);
}

TEST_CASE_METHOD(Chain, "a sink can be a parent") {
  move("rome", {"paris"});
  start_all();
  flow(1s);
  CHECK(has_all_frames("rome"));
  CHECK(report("rome", "hq").parent == "paris");
}

TEST_CASE_METHOD(Chain, "a finished lane is not fetched again when its acknowledgement was lost") {
  start_all();
  append(1);
  stop("rome");
  FrameMaker load = FrameMaker::side_lane(key("hq"), 1, {"paris", "rome"});
  queue("hq").append(load.last());
  run_for(1s);
  queue("paris").release(1, 1);
  run_for(1s);
  const uint64_t sent = bytes_sent_to["paris"];
  for (const char* name : {"eu", "paris"}) {
    stop(name);
    start(name);
  }
  start("rome");
  run_for(2s);
  CHECK(bytes_sent_to["paris"] == sent);
  CHECK(load.is_held_by(queue("rome")));
  for (const char* name : {"hq", "eu", "paris"}) CHECK(queue(name).side_lanes().empty());
}

TEST_CASE_METHOD(Chain, "a lane that the origin has lost is abandoned all the way down") {
  start_all();
  append(1);
  FrameMaker load = FrameMaker::side_lane(key("hq"), 1, {"paris"});
  for (int i = 0; i < 50; ++i) queue("hq").append(load.next());
  run_for(1s);
  CHECK(queue("eu").state(1)->first > 30);
  stop("hq");
  run_for(6s);
  CHECK_FALSE(queue("paris").state(1)->abandoned);
  disk("hq").remove("/streams/hq/1");
  start("hq");
  run_for(2s);
  CHECK(queue("paris").state(1)->abandoned);
  CHECK(queue("eu").side_lanes().empty());
}

TEST_CASE("every sink ends with the origin's frames after power cuts, cut links and moves") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    Fork tree;
    tree.add("fr", Role::Relay, {"eu", "us"});
    tree.move("paris", {"fr"});
    tree.start_all();
    const std::vector<std::string> victims{"eu", "us", "fr", "paris", "rome"};
    const std::vector<std::string> relays{"eu", "us", "fr"};
    for (int round = 0; round < 25; ++round) {
      tree.append(1 + static_cast<int>(random() % 8), 200, {"paris", "rome"});
      tree.queue("hq").sync_live();
      tree.syncing = random() % 3 != 0;
      const std::string& victim = victims[random() % victims.size()];
      const std::string& relay = relays[random() % relays.size()];
      if (round % 8 == 7) {
        tree.move(random() % 2 == 0 ? "paris" : "rome", {relay});
        tree.activate();
      }
      tree.cut(victim, relay, true);
      tree.run_for(20ms * (random() % 30));
      tree.cut(victim, relay, false);
      tree.lose_power(victim, random);
      tree.run_for(20ms * (random() % 10));
      tree.start(victim);
    }
    tree.syncing = true;
    tree.run_for(8s);
    for (const char* sink : {"paris", "rome"}) {
      CAPTURE(sink, tree.queue(sink).signals().gap());
      REQUIRE(tree.has_all_frames(sink));
    }
    CHECK(tree.first("hq") > 0);
  }
}

}  // namespace
}  // namespace fanlog::test
