// Proposals from a sink's engine to an origin's, through real nodes.
#include <fmt/core.h>

#include <random>

#include "relay/proposals/envelope.h"
#include "relay/proposals/incoming.h"
#include "relay/proposals/outgoing.h"
#include "relay/proposals/spool.h"
#include "tests/relay/loopback_tree.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

// hq -> eu -> till, with a stand-in for the engine at each end.
struct ProposingTree : LoopbackTree {
  ProposingTree() {
    add("eu", Role::Relay, {"hq"});
    add("till", Role::Sink, {"eu"});
    file.topology.nodes.at("till").rules.writes = {"*"};
  }

  void connect() {
    start_all();
    outgoing.emplace(node("till"), "till", "hq");
    incoming.emplace(node("hq"), "hq");
  }

  void commit(const std::string& value, size_t pieces = 1) {
    const ProposalId id = next_id(newest, newest.number, newest.number);
    for (size_t i = 0; i < pieces; ++i) {
      Proposal piece{.id = id, .previous_chain = newest.chain, .is_continued = i + 1 < pieces};
      piece.changes.push_back({piece.index_of({7, {1}, "public.sale", {"note"}})});
      put_cell(piece.changes.back().after, Cell::value(value));
      outbox.push_back(std::move(piece));
    }
    newest = id;
  }

  void send() {
    if (outgoing->needs_restart()) {
      sent = decided.size();
      outgoing->restart(decided.empty() ? ProposalId() : decided.back().id);
      ++restarts;
    }
    while (sent < outbox.size() && outgoing->has_room()) outgoing->add(outbox[sent++], newest.number);
    outgoing->flush();
  }

  void decide() {
    incoming->await(10ms);
    for (const std::string& sink : incoming->waiting()) {
      const std::unique_ptr<ProposalBatch> batch = incoming->take(sink, 100'000);
      if (!batch) continue;
      while (batch->next()) continue;
      batch->rewind();
      while (std::optional<Proposal> piece = batch->next()) decided.push_back(std::move(*piece));
      REQUIRE(!decided.back().is_continued);
      batch->release();
    }
  }

  void work_until(const std::function<bool()>& holds, std::string_view what) {
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    for (send(); !holds(); send()) {
      if (std::chrono::steady_clock::now() > deadline) FAIL("timed out waiting for " << what);
      decide();
    }
  }

  void deliver_all() {
    work_until([this] { return decided.size() >= outbox.size() && outgoing->is_delivered(); }, "all proposals");
    REQUIRE((decided == outbox));
  }

  // Returns what the relay holds once that is all that the sink has sent.
  std::string await_relay() {
    send();
    ProposalSpool& spool = node("eu").proposals("hq");
    const RunState own = node("till").proposals("hq").state("till");
    eventually([&] { return spool.state("till").next == own.next; }, "the relay to have all");
    return spool.read("till", own.run, own.first, own.next - own.first).value();
  }

  std::optional<OutgoingProposals> outgoing;
  std::optional<IncomingProposals> incoming;
  std::vector<Proposal> outbox;
  std::vector<Proposal> decided;
  ProposalId newest;
  size_t sent = 0;
  int restarts = 0;
};

std::string incompressible(size_t size) {
  std::mt19937 random(size);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

TEST_CASE("many commits travel in one envelope, which a relay can read only if the stream is not sealed") {
  const bool is_sealed = GENERATE(false, true);
  ProposingTree tree;
  tree.file.topology.nodes.at("hq").seal = is_sealed;
  tree.connect();
  tree.commit("a secret");
  CHECK((tree.await_relay().find("a secret") == std::string::npos) == is_sealed);
  tree.deliver_all();
  for (int i = 0; i < 1000; ++i) tree.commit(fmt::format("sale {}", i));
  CHECK(tree.await_relay().size() < 1000 * sizeof(Signature) / 2);
  tree.deliver_all();
  CHECK(tree.restarts == 1);
}

TEST_CASE("a commit that is larger than every spool arrives whole, also if the origin loses its start") {
  ProposingTree tree;
  for (auto& [name, spec] : tree.file.topology.nodes) spec.queue.max_bytes = 1'000'000;
  tree.connect();
  tree.commit("before");
  tree.commit(incompressible(200'000), 15);
  tree.commit("after");
  const bool loses_start = GENERATE(false, true);
  if (loses_start) {
    tree.work_until([&] { return tree.node("till").proposals("hq").state("till").first > 500'000; }, "the start");
    tree.incoming.reset();
    tree.stop("hq");
    std::filesystem::remove_all(tree.file.node_dir("hq"));
    tree.start("hq");
    tree.incoming.emplace(tree.node("hq"), "hq");
  }
  tree.deliver_all();
  CHECK(tree.restarts == (loses_start ? 2 : 1));
}

TEST_CASE("a batch that is not released comes again, also after the origin has restarted") {
  ProposingTree tree;
  tree.connect();
  tree.commit("first");
  tree.deliver_all();
  tree.commit("second");
  tree.send();
  eventually([&] { return tree.incoming->take("till", 1) != nullptr; }, "the batch");
  CHECK(tree.incoming->waiting() == std::vector<std::string>{"till"});
  tree.incoming.reset();
  tree.stop("hq");
  tree.start("hq");
  tree.incoming.emplace(tree.node("hq"), "hq");
  tree.deliver_all();
  CHECK(tree.restarts == 1);
}

TEST_CASE("proposals that were damaged on a relay's disk are sent again") {
  ProposingTree tree;
  tree.connect();
  tree.incoming.reset();
  tree.stop("hq");
  tree.commit(incompressible(50'000));
  tree.await_relay();
  tree.stop("eu");
  for (const auto& entry : std::filesystem::directory_iterator(tree.file.node_dir("eu") / "streams/hq/proposals")) {
    std::string bytes = contents_of(entry.path());
    bytes[bytes.size() / 2] ^= 1;
    put_contents(entry.path(), bytes);
  }
  tree.start("eu");
  tree.start("hq");
  tree.incoming.emplace(tree.node("hq"), "hq");
  tree.deliver_all();
  CHECK(tree.restarts == 2);
}

TEST_CASE("an envelope holds only for its sink's key, and in its own place") {
  const SecretKey sink(Bytes32{1});
  const SecretKey origin(Bytes32{2});
  const SecretKey relay(Bytes32{3});
  const EnvelopePlace place{"hq", "till", 5, 100};
  const ProposalEnvelope envelope{.settled = {3, 4}, .newest = 9, .is_continued = true, .pieces = "pieces"};
  const std::string bytes = sign_envelope(envelope, place, sink, origin.public_key());
  CHECK(envelope_size(bytes.substr(0, ProposalEnvelope::kHeadBytes), place) == bytes.size());
  const ProposalEnvelope read = verify_envelope(bytes, place, sink.public_key(), origin);
  CHECK((read.settled == envelope.settled && read.newest == 9 && read.is_continued && read.pieces == "pieces"));

  CHECK_THROWS_AS(verify_envelope(bytes, place, sink.public_key(), relay), Error);
  CHECK_THROWS_AS(verify_envelope(sign_envelope(envelope, place, relay, {}), place, sink.public_key(), origin), Error);
  for (const EnvelopePlace& other : std::vector<EnvelopePlace>{
           {"eu", "till", 5, 100}, {"hq", "bar", 5, 100}, {"hq", "till", 6, 100}, {"hq", "till", 5, 0}}) {
    CHECK_THROWS_AS(verify_envelope(bytes, other, sink.public_key(), origin), Error);
  }
  for (size_t i = ProposalEnvelope::kHeadBytes; i < bytes.size(); ++i) {
    std::string changed = bytes;
    changed[i] ^= 1;
    CHECK_THROWS_AS(verify_envelope(changed, place, sink.public_key(), origin), Error);
  }
}

}  // namespace
}  // namespace fanlog::test
