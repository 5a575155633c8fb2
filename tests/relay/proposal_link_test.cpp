// The way of proposals up the tree, on the fake network. Relays treat them as plain bytes, and so do these tests.
#include <catch2/catch.hpp>
#include <random>

#include "tests/relay/simulation.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

// hq, the relays eu and us, and the sinks paris and rome, which prefer eu.
struct WritingTree : Simulation {
  WritingTree() {
    options = {};
    for (const char* relay : {"eu", "us"}) add(relay, Role::Relay, {"hq"});
    for (const char* sink : {"paris", "rome"}) {
      add(sink, Role::Sink, {"eu", "us"});
      file.topology.nodes.at(sink).rules.writes = {"*"};
    }
  }

  void connect() {
    start_all();
    append(1);
    run_for(2s);
  }

  ProposalSpool& spool(const std::string& node) { return protocol(node).stream("hq").proposals(); }
  uint64_t held(const std::string& node, const std::string& sink) {
    const RunState state = spool(node).state(sink);
    return state.next - state.first;
  }

  // The bytes are random, so that no bundle can compress them.
  void propose(const std::string& sink, size_t count) {
    std::string bytes(count, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    proposed[sink] += bytes;
    const uint64_t run = spool(sink).state(sink).run;
    spool(sink).append(sink, run != 0 ? run : spool(sink).begin_run(sink, 100), bytes);
  }

  // Has the origin take and release all that it holds.
  void decide() {
    for (const std::string& sink : spool("hq").holders()) {
      const RunState state = spool("hq").state(sink);
      REQUIRE(state.first == decided[sink].size());
      decided[sink] += spool("hq").read(sink, state.run, state.first, state.next - state.first).value();
      spool("hq").release(sink, state.run, state.next);
    }
  }

  // Returns how many seconds it took.
  double decide_until(const std::function<bool()>& holds, std::chrono::seconds most) {
    const Instant start = now();
    for (; !holds(); decide()) {
      if (now() > start + most) FAIL("it takes more than " << most.count() << " s");
      run_for(40ms);
    }
    return std::chrono::duration<double>(now() - start).count();
  }
  double decide_all(std::chrono::seconds most) {
    return decide_until([this] { return decided == proposed; }, most);
  }

  std::map<std::string, std::string> proposed;
  std::map<std::string, std::string> decided;
  std::mt19937 random{1};
};

TEST_CASE("every tier holds proposals until they are decided, whichever end dials") {
  WritingTree tree;
  if (GENERATE(false, true)) tree.file.topology.nodes.at("hq").address.reset();
  tree.connect();
  tree.propose("paris", 300'000);
  tree.propose("rome", 10);
  tree.run_for(2s);
  for (const char* node : {"paris", "eu", "hq"}) CHECK(tree.held(node, "paris") == 300'000);
  tree.decide_all(1s);
  tree.run_for(1s);
  for (const std::string& node : tree.running()) {
    CHECK(tree.spool(node).holders().empty());
    for (const auto& path : tree.disk(node).files()) CHECK(path.parent_path().filename() != "proposals");
  }
}

TEST_CASE("a relay delivers proposals from its disk after their sink has gone") {
  WritingTree tree;
  tree.connect();
  tree.propose("paris", 50'000);
  tree.run_for(2s);
  tree.decide();
  tree.propose("paris", 1'500'000);
  tree.cut("eu", "hq", true);
  tree.run_for(2s);
  tree.stop("paris");
  tree.start("eu");
  CHECK(tree.spool("eu").state("paris").next == 1'550'000);
  tree.cut("eu", "hq", false);
  tree.decide_all(10s);
}

TEST_CASE("proposals go round a relay that is lost, or that is cut off from an idle origin") {
  WritingTree tree;
  tree.connect();
  tree.propose("paris", 20'000);
  tree.decide_all(2s);
  GENERATE(false, true) ? tree.stop("eu", Cluster::Exit::Silent) : tree.cut("eu", "hq", true);
  tree.propose("paris", 200'000);
  tree.decide_all(10s);
}

TEST_CASE("a run that the origin voids is dropped on every tier") {
  WritingTree tree;
  tree.connect();
  tree.propose("paris", 20'000);
  tree.run_for(1s);
  tree.spool("hq").void_run("paris", 100);
  tree.run_for(1s);
  for (const char* node : {"paris", "eu", "hq"}) CHECK(tree.spool(node).state("paris") == RunState{.run = 101});
}

TEST_CASE("spools stay within their bound, and one sink's backlog does not hold up another") {
  WritingTree tree;
  for (const char* node : {"hq", "eu", "us"}) tree.file.topology.nodes.at(node).queue.max_bytes = 2'000'000;
  tree.connect();
  tree.propose("paris", 3'000'000);
  tree.run_for(2s);
  for (const char* node : {"hq", "eu"}) {
    CHECK(tree.held(node, "paris") >= 250'000);
    CHECK(tree.held(node, "paris") <= 250'000 + link::ProposalChunk::kMaxBytes);
  }
  tree.propose("rome", 50'000);
  tree.run_for(500ms);
  CHECK(tree.held("hq", "rome") == 50'000);
  tree.decide_all(20s);
}

TEST_CASE("proposals pass through a relay whose disk is full") {
  WritingTree tree;
  tree.connect();
  tree.disk("eu").capacity = tree.disk("eu").used_bytes();
  tree.propose("paris", 200'000);
  tree.decide_all(20s);
}

TEST_CASE("proposals fill a thin link, share it, and neither break it nor hold up changes") {
  WritingTree tree;
  for (const char* sink : {"paris", "rome"}) tree.move(sink, {"eu"});
  tree.shape("eu", "hq", {8000, 300ms});
  tree.connect();
  tree.run_for(10s);
  int sessions = 0;
  tree.on_send = [&](const std::string& from, const std::string& /*to*/, const link::Message& message) {
    if (from == "eu" && std::holds_alternative<link::Hello>(message.body)) ++sessions;
  };
  tree.propose("paris", 300'000);
  const double first = tree.decide_until([&] { return tree.decided["paris"].size() > 100'000; }, 30s);
  tree.propose("rome", 2000);
  tree.append(1);
  const double second =
      tree.decide_until([&] { return tree.decided["rome"].size() == 2000 && tree.has_all_frames("rome"); }, 6s);
  CHECK(first + second + tree.decide_all(60s) < 300'000 / 8000.0 * 1.25);
  CHECK(sessions == 0);
}

TEST_CASE("a parent of an older release gets no proposals, and is named") {
  WritingTree tree;
  tree.move("rome", {"eu"});
  tree.on_send = [](const std::string& from, const std::string& to, const link::Message& message) {
    if (from == "eu") const_cast<link::Message&>(message).revision = 1;  // NOLINT: the sender's own is not const.
    if (to == "eu") CHECK(!std::holds_alternative<link::ProposalChunk>(message.body));
  };
  tree.connect();
  tree.propose("paris", 100);
  tree.decide_all(2s);
  tree.propose("rome", 100);
  tree.run_for(2s);
  CHECK(tree.report("paris").role.error.empty());
  CHECK(tree.report("rome").role.error ==
        "local writes cannot travel through eu, which runs an older release. Upgrade eu");
}

TEST_CASE("a child's proposals for a sink that is not beneath it are refused") {
  WritingTree tree;
  tree.connect();
  tree.inject("paris", "eu", link::ProposalChunk{"rome", 5, 0, 0, "bytes"});
  tree.inject("paris", "eu", link::ProposalChunk{"../elsewhere", 5, 0, 0, "bytes"});
  tree.inject("paris", "eu", link::ProposalChunk{"paris", 5, 0, 0, "bytes"});
  tree.run_for(1s);
  CHECK(tree.spool("eu").holders() == std::vector<std::string>{"paris"});
}

}  // namespace
}  // namespace fanlog::test
