// Full queues, damaged disks and parents with no address.
#include <catch2/catch.hpp>

#include "scheme/audit.h"
#include "support/text/text.h"
#include "tests/relay/simulation.h"
#include "topology/keys.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;

constexpr uint64_t kMaxQueue = 200'000;
constexpr const char* kLiveFolder = "/streams/hq/live/";

// hq -> eu -> paris and rome
struct Shops : Simulation {
  Shops() {
    add("eu", Role::Relay, {"hq"});
    add("paris", Role::Sink, {"eu"});
    add("rome", Role::Sink, {"eu"});
  }

  QueuePolicy& policy(const std::string& name) { return file.topology.nodes.at(name).queue; }
  LaneState lane(const std::string& name) { return queue(name).state(kLiveLane).value(); }
  std::string warnings(const std::string& name) { return join(report(name, "hq").role.warnings, "; "); }

  // About 35 kB a second.
  void flow(std::chrono::seconds time) {
    for (int i = 0; i < time.count() * 5; ++i) {
      append(5, 1000);
      run_for(200ms);
    }
  }

  void restart(const std::string& name) {
    stop(name);
    start(name);
  }

  // `index` counts from the end if it is negative.
  std::string segment(const std::string& name, int index) {
    const std::vector<FolderEntry> entries = disk(name).list("/streams/hq/live");
    return kLiveFolder + (index < 0 ? entries.end() : entries.begin())[index].name;
  }
};

TEST_CASE_METHOD(Shops, "a full relay warns, evicts the dead child, remembers that, and takes it back") {
  const bool by_disk = GENERATE(false, true);
  (by_disk ? disk("eu").capacity : policy("eu").max_bytes) = kMaxQueue;
  start_all();
  flow(1s);
  stop("rome");
  queue("hq").append(FrameMaker::side_lane(key("hq"), 1, {"rome"}).last());
  flow(4s);
  CHECK_THAT(warnings("eu"), Contains(by_disk ? "its disk" : "max_queue is") && Contains("at this rate"));
  for (int i = 0; i < 10; ++i) {
    flow(1s);
    REQUIRE(queue("eu").lanes().usage().all < kMaxQueue);
  }
  CHECK(has_all_frames("paris"));
  CHECK(queue("eu").side_lanes().empty());
  restart("eu");
  flow(2s);
  CHECK_THAT(warnings("eu"), Contains("evicted rome"));
  CHECK(queue("eu").lanes().usage().all < kMaxQueue / 4);

  start("rome");
  run_for(2s);
  CHECK_THAT(queue("rome").signals().gap(), Contains("eu starts at"));
  queue("rome").start_over();
  flow(2s);
  CHECK(lane("rome").next == live.count());
  CHECK_THAT(warnings("eu"), !Contains("evicted"));
}

TEST_CASE_METHOD(Shops, "a burst or load that is larger than the queue evicts no child that keeps up") {
  policy("eu").max_bytes = kMaxQueue;
  start_all();
  append(1000, 1000);
  FrameMaker load = FrameMaker::side_lane(key("hq"), 1, {"paris"});
  for (int i = 0; i < 500; ++i) queue("hq").append(load.next(1000));
  run_for(30s);
  CHECK(has_all_frames("paris"));
  CHECK(has_all_frames("rome"));
  CHECK(load.is_held_by(queue("paris")));
}

TEST_CASE_METHOD(Shops, "an origin evicts a slow child that makes progress only if the source outruns it") {
  const bool source_outruns_it = GENERATE(false, true);
  policy("hq").max_bytes = kMaxQueue;
  file.topology.nodes.at("eu").max_rate = 4000;
  start_all();
  append(1000, 1000);
  for (uint64_t period = 1; period <= 10; ++period) {
    board("hq").publish({.source_backlog_bytes = kMaxQueue * (source_outruns_it ? period : 1)}, false);
    run_for(10s, 100ms);
  }
  // An eviction deletes the frames that the child lacks, and the rest of them take longer than this.
  CHECK((lane("hq").first > 900) == source_outruns_it);
}

TEST_CASE_METHOD(Shops, "a relay that blocks names the child, and goes on when it returns") {
  policy("eu") = {.max_bytes = kMaxQueue, .blocks = true};
  start_all();
  flow(1s);
  stop("rome");
  flow(20s);
  CHECK(queue("eu").lanes().usage().all < kMaxQueue);
  CHECK_THAT(report("eu", "hq").role.error, Contains("blocked") && Contains("waits for rome"));
  CHECK(report("eu", "hq").parent == "hq");
  start("rome");
  run_for(10s);
  CHECK(has_all_frames("paris"));
  CHECK(has_all_frames("rome"));
  CHECK(report("eu", "hq").role.error.empty());
}

TEST_CASE_METHOD(Shops, "a sink keeps what it has not applied, blocks, and is evicted unless it is loading") {
  policy("eu").max_bytes = policy("rome").max_bytes = kMaxQueue;
  const bool loading = GENERATE(false, true);
  start_all();
  board("rome").publish({.tables_loading = loading ? 1U : 0U}, true);
  flow(30s);
  CHECK(lane("rome").first == 0);
  CHECK(has_all_frames("paris"));
  if (loading) {
    CHECK(has_all_frames("rome"));
    CHECK_THAT(warnings("rome"), Contains("goes over"));
  } else {
    CHECK(queue("rome").lanes().usage().all < kMaxQueue);
    CHECK_THAT(warnings("eu"), Contains("evicted rome"));
    CHECK_THAT(queue("rome").signals().gap(), Contains("eu starts at"));
  }
}

TEST_CASE_METHOD(Shops, "an evicted relay lets its children drain it, and starts over") {
  policy("hq").max_bytes = kMaxQueue;
  start_all();
  flow(1s);
  stop("paris");
  flow(1s);
  const FrameNumber held = lane("eu").next;
  stop("eu");
  flow(10s);
  start("eu");
  start("paris");
  run_for(7s);
  CHECK(lane("paris").next == held);
  CHECK(lane("eu").next == live.count());
  CHECK_THAT(queue("paris").signals().gap(), Contains("eu starts at"));
}

TEST_CASE_METHOD(Shops, "linear retention keeps frames for its time, or as long as there is room") {
  const bool is_small = GENERATE(false, true);
  policy("eu") = {.max_bytes = is_small ? kMaxQueue : 0, .linear = true, .keep = 20s};
  start_all();
  flow(15s);
  CHECK((lane("eu").first > 0) == is_small);
  CHECK(lane("eu").first < live.count() - 50);
  CHECK(has_all_frames("rome"));
  run_for(22s, 100ms);
  CHECK(lane("eu").first > live.count() - 5);
}

TEST_CASE_METHOD(Shops, "an archive serves a late child after a restart, and a new relay does not drag it") {
  policy("hq") = {.linear = true, .keep = 1s, .archive = "old"};
  start("hq");
  flow(5s);
  CHECK(queue("hq").lanes().usage().all < 60'000);
  CHECK_FALSE(disk("hq").list("/old/hq/hq").empty());
  restart("hq");
  append(1);
  start("eu");
  run_for(1s);
  CHECK(lane("eu").first > 50);
  start("paris");
  run_for(6s);
  CHECK(has_all_frames("paris"));
}

TEST_CASE_METHOD(Shops, "what a relay loses is fetched again from its parent") {
  const std::string loss = GENERATE("damage", "deletion", "disk");
  const int index = GENERATE(0, 3, -1);
  const bool while_running = GENERATE(false, true);
  CAPTURE(loss, index, while_running);
  policy("hq") = {.linear = true, .keep = 1h};
  start_all();
  stop("rome");
  flow(2s);
  if (while_running) restart("eu");
  if (!while_running) stop("eu");
  if (loss == "damage") disk("eu").contents(segment("eu", index)).now[100] ^= 1;
  if (loss != "damage") disk("eu").remove(loss == "disk" ? "/streams/hq/live" : segment("eu", index));
  if (!while_running) start("eu");
  flow(1s);
  start("rome");
  run_for(5s);
  CHECK(has_all_frames("paris"));
  CHECK(has_all_frames("rome"));
}

TEST_CASE_METHOD(Shops, "damage that no parent can mend is a gap for the child that needs it") {
  start_all();
  stop("rome");
  flow(2s);
  disk("eu").remove(segment("eu", 2));
  start("rome");
  flow(3s);
  CHECK_THAT(queue("rome").signals().gap(), Contains("eu has lost it"));
  CHECK(has_all_frames("paris"));
}

TEST_CASE_METHOD(Shops, "a relay starts over beyond the frames that its origin has lost") {
  start("hq");
  flow(2s);
  disk("hq").remove(segment("hq", 2));
  start("eu");
  flow(6s);
  CHECK(lane("eu").next == live.count());
}

TEST_CASE_METHOD(Shops, "an empty sink starts early enough for its child") {
  move("rome", {"paris"});
  for (const char* name : {"hq", "eu"}) start(name);
  flow(2s);
  start("paris", true);
  queue("paris").start_at(40);
  flow(2s);
  start("rome");
  run_for(2s);
  CHECK(has_all_frames("rome"));
}

TEST_CASE("a frame that was cut off goes on where it was") {
  const SecretKey key = SecretKey::generate();
  const Frame frame = FrameMaker(key).next(1000);
  const auto size = static_cast<uint32_t>(frame.bytes().size());
  MemoryDisk disk;
  DiskQueue queue(disk, "/q", {});
  const link::Peers peers{.parents = {{"hq"}}};
  link::Backfill backfill(queue, real_clock());
  link::Pull pull;
  const auto note_pull = [&](const std::string& /*peer*/, const link::Body& body) {
    if (const auto* sent = std::get_if<link::Pull>(&body)) pull = *sent;
  };
  link::Fetcher fetcher(
      queue, peers, backfill, real_clock(), [&](const Frame& got) { return got.verify(key.public_key()); }, note_pull);
  fetcher.on_peers_changed();
  for (uint32_t offset = 0; offset < size; offset += 400) {
    fetcher.on_message("hq", link::Offer{.epoch = 7, .lanes = {{.next = 1}}});
    fetcher.advance();
    REQUIRE(pull.held_bytes == offset);
    fetcher.on_message("hq", link::Chunk{kLiveLane, pull.id, size, frame.bytes().substr(offset, 400), {}, offset});
    fetcher.on_closed("hq");
  }
  CHECK(queue.newest(kLiveLane).value().hash() == frame.hash());
}

TEST_CASE_METHOD(Shops, "a sink fetches its own frames again, or has a gap") {
  const bool kept = GENERATE(true, false);
  if (kept) policy("hq") = {.linear = true, .keep = 1h};
  start_all();
  flow(2s);
  queue("paris").fetch_again(10);
  run_for(4s);
  CHECK(live.is_held_by(queue("paris"), 10) == kept);
  CHECK(queue("paris").signals().gap().empty() == kept);
}

TEST_CASE_METHOD(Shops, "a sink that waits for a frame of another epoch has a gap") {
  for (const char* name : {"hq", "eu"}) start(name);
  start("paris", true);
  append(3);
  queue("paris").start_at(500, 99);
  run_for(2s);
  CHECK_THAT(queue("paris").signals().gap(), Contains("another history"));
}

TEST_CASE_METHOD(Shops, "silence counts across restarts") {
  start_all();
  flow(1s);
  stop("rome");
  run_for(60s, 200ms);
  for (const char* name : {"hq", "eu"}) restart(name);
  run_for(2s);
  CHECK(report("rome", "hq").role.state == NodeState::Unreachable);
  CHECK(report("rome", "hq").silent_seconds == Approx(62).margin(3));
  CHECK(report("paris", "hq").role.state == NodeState::Starting);
}

TEST_CASE_METHOD(Shops, "a stopped sink keeps its position, version and audit through restarts above it") {
  const bool is_sealed = GENERATE(false, true);
  file.topology.nodes.at("hq").seal = is_sealed;
  start_all();
  const AuditOutcome audit{.id = 7,
                           .done = true,
                           .tables_unequal = 1,
                           .findings = {{.table = "public.t", .rows = std::vector<std::string>(500, "(id) = (4711)")}}};
  RoleReport role{.state = NodeState::Streaming,
                  .applied_topology = 3,
                  .epoch = 9,
                  .out_of_sync = {"public.t"},
                  .audit = encode_audit_report({.outcomes = {audit, {.id = 8}}, .requests = {{.table = 1}}}),
                  .audited_at = 1234};
  const auto stored = [&] { return queue("hq").notes().load("last-known"); };
  std::set<std::string> notes;
  for (int second = 0; second < 40; ++second) {
    role.position = role.position + 1;
    board("rome").publish(role, false);
    run_for(1s, 100ms);
    notes.insert(stored());
  }
  CHECK(notes.size() <= 4);
  CHECK(stored().size() < 1024);
  CHECK((stored().find("4711") == std::string::npos) == is_sealed);

  run_for(3s);
  stop("rome");
  run_for(8s);
  std::mt19937 random(1);
  for (const char* name : {"hq", "eu"}) lose_power(name, random);
  start("hq");
  run_for(2s);
  const RoleReport known = report("rome", "hq").role;
  CHECK(known.state == NodeState::Unreachable);
  CHECK(std::tie(known.applied_topology, known.epoch, known.position, known.audited_at, known.out_of_sync) ==
        std::tie(role.applied_topology, role.epoch, role.position, role.audited_at, role.out_of_sync));
  const AuditReport audits = decode_audit_report(known.audit);
  REQUIRE(audits.outcomes.size() == 1);
  CHECK(audits.outcomes[0].tables_unequal == 1);
  CHECK(audits.requests.empty());
}

TEST_CASE_METHOD(Shops, "a parent with no address dials its children") {
  file.topology.nodes.at(GENERATE("hq", "eu")).address.reset();
  start_all();
  for (const char* victim : {"hq", "eu", "paris"}) {
    flow(1s);
    restart(victim);
    run_for(2s);
    CHECK(has_all_frames("paris"));
    CHECK(report("paris", "hq").parent == "eu");
  }
}

TEST_CASE_METHOD(Shops, "a proxied request runs once, and only if the operator has signed it for this node") {
  link::TopologyStore topology_store(file, "hq", key("hq"), disk("hq"), real_clock());
  link::ProxiedRequests proxied_requests(topology_store, real_clock());
  int runs = 0;
  const auto run = [&](link::ProxiedRequest proxied, const std::string& signer) {
    proxied.sign(key(signer));
    return proxied_requests.run(
        proxied, [&](const ControlRequest& /*request*/) { return ControlReply{.frame = FrameNumber(++runs)}; });
  };
  link::ProxiedRequest proxied{.node = "hq", .id = 1, .contents = link::encode({.body = ControlRequest{}})};
  proxied.ticket = run(proxied, kOperator).value().ticket;
  CHECK_FALSE(run(proxied, "eu"));
  CHECK_FALSE(run({.node = "eu", .ticket = proxied.ticket, .contents = proxied.contents}, kOperator));
  CHECK(runs == 0);
  CHECK(run(proxied, kOperator)->is_signed_by(key("hq").public_key()));
  CHECK(run(proxied, kOperator)->contents.empty());
  CHECK(runs == 1);
}

TEST_CASE_METHOD(Shops, "a node gets nothing from one that is not its parent, or once it is removed") {
  start_all();
  flow(1s);
  stop("eu");
  run_for(3s);
  const uint64_t sent = bytes_sent_to["rome"];
  inject("rome", "hq", link::Pull{.id = 1, .window = 100'000});
  flow(1s);
  CHECK(bytes_sent_to["rome"] == sent);

  stop("rome");
  const NodeSpec rome = file.topology.nodes.extract("rome").mapped();
  activate();
  start("eu");
  flow(1s);
  file.topology.nodes["rome"] = rome;
  start("rome");
  flow(2s);
  CHECK(bytes_sent_to["rome"] == sent);
}

TEST_CASE("messages over the limits are refused") {
  const std::string bytes(link::Chunk::kMaxBytes + 1, 'x');
  CHECK_THROWS_WITH(link::decode(link::encode({.body = link::Chunk{.frame_size = 1U << 30U}}), ""), Contains("limit"));
  CHECK_THROWS_WITH(link::decode(link::encode({.body = link::Chunk{.frame_size = 9}}), bytes), Contains("limit"));
  CHECK_THROWS(link::decode(link::encode({.body = link::Document{std::string(link::kMaxMessageBytes, '\0')}}), ""));
}

}  // namespace
}  // namespace fanlog::test
