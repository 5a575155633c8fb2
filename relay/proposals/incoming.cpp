#include "relay/proposals/incoming.h"

#include <algorithm>
#include <map>
#include <utility>

#include "relay/proposals/envelope.h"
#include "relay/proposals/spool.h"
#include "support/log.h"

namespace fanlog {
namespace {

// A batch that is larger by this much than was asked for is not kept in memory.
constexpr uint64_t kMostExcessBytes = uint64_t{1} << 20U;
constexpr std::chrono::milliseconds kFirstResendPause{50};
constexpr std::chrono::milliseconds kLongestResendPause{10'000};
// One damaged run is mended by sending it again, so only a failure that lasts is shown.
constexpr std::chrono::seconds kPatienceWithDamage{3};
constexpr std::chrono::seconds kMemoryOfDamage{15};

// The envelopes of a run that have been verified, from `first` to `end`.
struct VerifiedRange {
  uint64_t run = 0;
  uint64_t first = 0;
  uint64_t end = 0;
  uint64_t bytes = 0;
  ProposalId settled;
  uint64_t newest = 0;
  // Whether the last of them ends inside a proposal.
  bool is_continued = false;
  // Their pieces, unless those have grown too many for memory.
  std::optional<std::string> pieces = std::string();
};

struct Proposer {
  // It holds no whole proposal.
  VerifiedRange begun;
  // The run and its end when `take` last found no whole proposal.
  std::pair<uint64_t, uint64_t> looked_at;
  uint64_t served_in_turn = 0;
  // After a run was voided, the next is left alone until then.
  Instant resumes_at;
  std::chrono::milliseconds pause{};
  bool is_in_trouble = false;
};

// Reads and verifies the envelopes of one stream's sinks.
class EnvelopeReader {
 public:
  EnvelopeReader(Node& node, std::string stream)
      : spool(node.proposals(stream)),
        troubles(node.queue(stream).signals().troubles()),
        node_(node),
        stream_(std::move(stream)) {}

  // Gives the envelope at `offset` and moves that past it, or gives nothing if it is not all here. Throws an Error if
  // it cannot be verified.
  std::optional<ProposalEnvelope> read(const std::string& sink, uint64_t run, uint64_t& offset) const {
    const EnvelopePlace place{stream_, sink, run, offset};
    const std::optional<std::string> head = spool.read(sink, run, offset, ProposalEnvelope::kHeadBytes);
    if (!head) return std::nullopt;
    const std::optional<std::string> bytes = spool.read(sink, run, offset, envelope_size(*head, place));
    if (!bytes) return std::nullopt;
    const std::shared_ptr<const ActiveTopology> active = node_.active_topology();
    const NodeSpec* spec = active->topology.find(sink);
    if (spec == nullptr || !spec->key) {
      throw Error(Remedy("Put {}.pub into keys_dir, and run `fanlog activate`", sink),
                  "the topology has no key for it");
    }
    offset += bytes->size();
    return verify_envelope(*bytes, place, *spec->key, node_.key());
  }

  void void_run(const std::string& sink, uint64_t run, Proposer& proposer) const {
    spool.void_run(sink, run);
    proposer.resumes_at = runtime().now() + proposer.pause;
    proposer.pause = std::clamp(2 * proposer.pause, kFirstResendPause, kLongestResendPause);
  }

  ProposalSpool& spool;
  Troubles& troubles;

 private:
  Node& node_;
  const std::string stream_;
};

class SpooledBatch final : public ProposalBatch {
 public:
  SpooledBatch(const EnvelopeReader& reader, std::string sink, Proposer& proposer, VerifiedRange range)
      : reader_(reader), sink_(std::move(sink)), proposer_(proposer), range_(std::move(range)) {
    rewind();
  }

  const std::string& sink() const override { return sink_; }
  ProposalId settled() const override { return range_.settled; }
  uint64_t newest() const override { return range_.newest; }
  uint64_t bytes() const override { return range_.bytes; }

  std::optional<Proposal> next() override {
    while (rest_.done() && offset_ < range_.end) {
      std::optional<ProposalEnvelope> envelope = reader_.read(sink_, range_.run, offset_);
      if (!envelope) throw Unavailable("{} has begun to send a large commit again", sink_);
      pieces_ = std::move(envelope->pieces);
      rest_ = ByteReader(pieces_);
    }
    if (rest_.done()) return std::nullopt;
    return decode_proposal(rest_.sized());
  }

  void rewind() override {
    offset_ = range_.pieces ? range_.end : range_.first;
    rest_ = ByteReader(range_.pieces ? std::string_view(*range_.pieces) : std::string_view());
  }

  void release() override {
    reader_.spool.release(sink_, range_.run, range_.end);
    proposer_.pause = {};
  }

  void demand_resend() override { reader_.void_run(sink_, range_.run, proposer_); }

 private:
  const EnvelopeReader& reader_;
  const std::string sink_;
  Proposer& proposer_;
  const VerifiedRange range_;
  uint64_t offset_ = 0;
  std::string pieces_;
  ByteReader rest_{{}};
};

// A sink that signs nonsense must not fail the transaction in which the origin decides for its siblings.
void require_well_formed(const ProposalEnvelope& envelope, const VerifiedRange& before) {
  if (envelope.continues != before.is_continued) throw Error("the start of a large one was lost on the way");
  bool is_continued = envelope.continues;
  for (ByteReader pieces(envelope.pieces); !pieces.done();) is_continued = decode_proposal(pieces.sized()).is_continued;
  if (envelope.pieces.empty() || is_continued != envelope.is_continued) throw Error("they are malformed");
}

// Adds envelopes to `range` until it is large enough or no more have arrived. Gives the part of it that ends with a
// whole proposal, or nothing.
std::optional<VerifiedRange> verify_more(const EnvelopeReader& reader, const std::string& sink, VerifiedRange& range,
                                         uint64_t most_bytes) {
  std::optional<VerifiedRange> whole;
  while (!whole || range.bytes < most_bytes) {
    const std::optional<ProposalEnvelope> envelope = reader.read(sink, range.run, range.end);
    if (!envelope) break;
    require_well_formed(*envelope, range);
    range.bytes += envelope->pieces.size();
    range.settled = envelope->settled;
    range.newest = envelope->newest;
    range.is_continued = envelope->is_continued;
    if (!whole && range.bytes > kMostExcessBytes && range.bytes - kMostExcessBytes > most_bytes) range.pieces.reset();
    if (range.pieces) range.pieces->append(envelope->pieces);
    if (!range.is_continued) whole = {range.run, range.first, range.end, range.bytes, range.settled, range.newest};
  }
  if (!whole) return std::nullopt;
  whole->pieces = std::move(range.pieces);
  if (whole->pieces) whole->pieces->resize(whole->bytes);
  return whole;
}

}  // namespace

struct IncomingProposals::State {
  EnvelopeReader reader;
  std::map<std::string, Proposer> proposers;
  uint64_t turn = 0;
};

IncomingProposals::IncomingProposals(Node& node, std::string stream)
    : state_(std::make_unique<State>(State{{node, std::move(stream)}})) {}

IncomingProposals::~IncomingProposals() {
  for (const auto& [sink, proposer] : state_->proposers) {
    if (proposer.is_in_trouble) state_->reader.troubles.cure(Activity::Writes, "from " + sink);
  }
}

void IncomingProposals::await(std::chrono::milliseconds patience) {
  const Instant deadline = runtime().now() + patience;
  while (true) {
    const uint64_t seen = state_->reader.spool.arrivals();
    const Instant now = runtime().now();
    if (now >= deadline || !waiting().empty()) return;
    Instant until = deadline;
    for (const auto& [sink, proposer] : state_->proposers) {
      if (proposer.resumes_at > now) until = std::min(until, proposer.resumes_at);
    }
    state_->reader.spool.await_arrival(seen, until - now);
  }
}

std::vector<std::string> IncomingProposals::waiting() {
  const Instant now = runtime().now();
  for (auto& [sink, proposer] : state_->proposers) {
    if (!proposer.is_in_trouble || now < proposer.resumes_at + kMemoryOfDamage) continue;
    proposer.is_in_trouble = false;
    state_->reader.troubles.cure(Activity::Writes, "from " + sink);
  }
  std::vector<std::string> sinks = state_->reader.spool.holders();
  std::erase_if(sinks, [&](const std::string& sink) {
    const Proposer& proposer = state_->proposers[sink];
    const RunState state = state_->reader.spool.state(sink);
    return now < proposer.resumes_at || proposer.looked_at == std::pair(state.run, state.next);
  });
  std::ranges::stable_sort(sinks, {}, [&](const std::string& sink) { return state_->proposers[sink].served_in_turn; });
  return sinks;
}

std::unique_ptr<ProposalBatch> IncomingProposals::take(const std::string& sink, uint64_t most_bytes) {
  const EnvelopeReader& reader = state_->reader;
  Proposer& proposer = state_->proposers[sink];
  const RunState state = reader.spool.state(sink);
  if (state.first == state.next) return nullptr;
  VerifiedRange range = std::exchange(proposer.begun, {});
  if (range.run != state.run || range.first != state.first) range = {state.run, state.first, state.first};
  try {
    if (std::optional<VerifiedRange> whole = verify_more(reader, sink, range, most_bytes)) {
      if (std::exchange(proposer.is_in_trouble, false)) reader.troubles.cure(Activity::Writes, "from " + sink);
      proposer.served_in_turn = ++state_->turn;
      return std::make_unique<SpooledBatch>(reader, sink, proposer, std::move(*whole));
    }
  } catch (Error& flaw) {
    flaw.add_context(fmt::format("the local writes of {} are asked for again", sink));
    if (!std::exchange(proposer.is_in_trouble, true)) log::warning("{}", flaw.what());
    reader.troubles.raise(Trouble::of(Activity::Writes, "from " + sink, flaw), kPatienceWithDamage);
    reader.void_run(sink, state.run, proposer);
    return nullptr;
  }
  // Many sinks may be in the middle of a large proposal at once, so none of those stays in memory.
  if (range.end != range.first) range.pieces.reset();
  proposer.begun = std::move(range);
  proposer.looked_at = {state.run, state.next};
  // The children keep as much as a head. If this node loses the rest, it will find that no envelope begins there.
  reader.spool.extend(sink, state.run, state.next - std::min(state.next, uint64_t{ProposalEnvelope::kHeadBytes}));
  return nullptr;
}

}  // namespace fanlog
