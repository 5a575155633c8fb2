// Real nodes on the loopback interface.
#include <csignal>

#include "support/error.h"
#include "tests/relay/loopback_tree.h"

namespace fanlog::test {
namespace {

using Kind = ControlRequest::Kind;
using namespace std::chrono_literals;

TEST_CASE_METHOD(LoopbackTree, "frames pass three tiers, and go on after each node restarts") {
  add("eu", Role::Relay, {"hq"});
  add("fr", Role::Relay, {"eu"});
  add("paris", Role::Sink, {"fr"});
  start_all();
  append(200);
  append(2, 3 << 20);
  await_all_frames("paris");

  for (const std::string name : {"eu", "paris", "hq", "fr"}) {
    append(50, 5000);
    stop(name);
    if (name != "hq") append(50);
    start(name);
    append(1);
    await_all_frames("paris");
  }
  CHECK(node("paris").active_topology()->topology.version == 1);
  CHECK(queue("paris").signals().gap().empty());
}

TEST_CASE_METHOD(LoopbackTree, "reports reach the origin, and a stopped node is unreachable") {
  add("eu", Role::Relay, {"hq"});
  add("paris", Role::Sink, {"eu"});
  start_all();
  append(3);
  const RoleReport sent{
      .state = NodeState::Loading, .error = "why", .join_request = 5, .load_requests = {{1, 2, "t", true}}};
  node("paris").publish("hq", sent, true);
  await_state("paris", NodeState::Loading);
  await_state("eu", NodeState::Streaming);

  const auto status = ask("hq", {.kind = Kind::Status}, key(kOperator));
  REQUIRE(status);
  REQUIRE(status->reports.size() == 3);
  CHECK(status->reports[2].role == sent);
  CHECK(status->document == node("hq").active_topology()->document);
  CHECK(ask("hq", {.kind = Kind::Barrier, .id = 41}, key(kOperator))->frame == 42);

  stop("eu");
  await_state("eu", NodeState::Unreachable);
  await_state("paris", NodeState::Unreachable);
  eventually([&] { return node("paris").reports("hq")[0].parent.empty(); }, "paris to notice");
}

TEST_CASE_METHOD(LoopbackTree, "a stranger's key is refused, and only the operator's may control") {
  add("paris", Role::Sink, {"hq"});
  start("hq");
  append(1);
  CHECK_FALSE(ask("hq", {}, SecretKey::generate()));
  CHECK_THAT(ask("hq", {}, key("paris"))->error, Catch::Contains("operator"));

  const std::string forged =
      sign_topology(next_version(node("hq").active_topology()->topology, file.topology), key("paris"));
  CHECK_THAT(ask("hq", {.kind = Kind::Activate, .document = forged}, key(kOperator))->error,
             Catch::Contains("not signed"));

  add("rome", Role::Sink, {"hq"});
  start("rome");
  eventually([&] { return node("rome").reports("hq")[0].role.error.find("cannot reach hq at") == 0; }, "the refusal");
  CHECK_FALSE(queue("rome").state(kLiveLane));
  activate();
  await_all_frames("rome");
}

TEST_CASE_METHOD(LoopbackTree, "a node's folder is private and has one holder") {
  start("hq");
  append(1);
  CHECK_THROWS_WITH(NodeHost(file, "hq"), Catch::Contains("already running"));
  for (const auto& entry : std::filesystem::recursive_directory_iterator(file.data_dir)) {
    CHECK((static_cast<unsigned>(entry.status().permissions()) & 077U) == 0);
  }
  add("eu", Role::Relay, {"hq"});
  file.local["eu"].listen = file.local["hq"].listen;
  CHECK_THROWS_WITH(NodeHost(file, "eu"), Catch::Contains("cannot listen at"));
}

TEST_CASE_METHOD(LoopbackTree, "the operator's client gives up on a closed port, and SIGTERM stops a node") {
  ControlClient client(*file.topology.node("hq").address, key("hq").public_key(), key(kOperator));
  CHECK_FALSE(client.ask({}, 1h));
  start("hq");
  CHECK(client.ask({}, 20s));
  REQUIRE(std::raise(SIGTERM) == 0);
  eventually([&] { return running.at("hq")->ended.load(); }, "the node to stop");
}

TEST_CASE_METHOD(LoopbackTree, "a sink gets only its own sections and lanes") {
  add("eu", Role::Relay, {"hq"});
  add("paris", Role::Sink, {"eu"});
  add("rome", Role::Sink, {"eu"});
  start_all();
  append(5, 100, {"paris", "rome"});
  FrameMaker load = FrameMaker::side_lane(key("hq"), 3, {"rome"});
  for (int i = 0; i < 20; ++i) queue("hq").append(load.next(1 << 20));
  queue("hq").append(load.last());

  eventually([&] { return load.is_held_by(queue("rome")); }, "the load");
  await_all_frames("paris");
  CHECK_FALSE(queue("paris").newest(kLiveLane)->covers(audience_of({"rome"})));
  CHECK(queue("paris").side_lanes().empty());
  queue("rome").release(3, load.count());
  for (const std::string name : {"hq", "eu", "rome"}) {
    eventually([&] { return !std::filesystem::exists(file.node_dir(name) / "streams/hq/3"); }, "the lane to go");
  }
}

TEST_CASE_METHOD(LoopbackTree, "a stopped sink is moved beneath a new relay and returns with its old file") {
  add("eu", Role::Relay, {"hq"});
  add("paris", Role::Sink, {"eu"});
  start_all();
  append(3, 100, {"paris"});
  await_all_frames("paris");
  stop("paris");
  const TopologyFile old_file = file;

  append(20, 1 << 20, {"paris"});
  queue("hq").release(kLiveLane, live->count());
  eventually([&] { return queue("hq").state(kLiveLane)->first > 3; }, "the origin to delete frames");
  add("us", Role::Relay, {"hq"});
  activate();
  start("us");
  append(5, 100, {"paris"});
  eventually([&] { return live->is_held_by(queue("us"), live->count() - 1); }, "the new relay");
  file.topology.nodes.at("paris").parents["hq"] = {"us"};
  activate();
  append(5, 100, {"paris"});

  start("paris", old_file);
  await_all_frames("paris");
  eventually([&] { return node("paris").reports("hq")[0].parent == "us"; }, "the switch");
  stop("eu");
  append(5, 100, {"paris"});
  await_all_frames("paris");
}

TEST_CASE_METHOD(LoopbackTree, "keys are replaced and a node is removed with no restart") {
  add("eu", Role::Relay, {"hq"});
  add("paris", Role::Sink, {"eu"});
  add("rome", Role::Sink, {"eu"});
  start_all();
  append(1);
  await_all_frames("paris");
  await_all_frames("rome");

  for (const std::string name : {"hq", "eu"}) {
    for (const char* suffix : {".key", ".pub"}) std::filesystem::remove(file.keys_dir / (name + suffix));
    create_key_pair(file.keys_dir, name);
    file.topology.nodes.at(name).key = key(name).public_key();
  }
  file.topology.nodes.erase("rome");
  activate();
  eventually([&] { return running.at("rome")->ended.load(); }, "the removed node to stop");
  CHECK(node("hq").key().public_key() == key("hq").public_key());
  live->use_key(key("hq"));
  append(3);
  await_all_frames("paris");
}

}  // namespace
}  // namespace fanlog::test
