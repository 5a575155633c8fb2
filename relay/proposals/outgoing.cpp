#include "relay/proposals/outgoing.h"

#include <utility>

#include "relay/proposals/envelope.h"
#include "relay/proposals/spool.h"

namespace fanlog {
namespace {

// An origin takes whole envelopes, so this is the step in which sinks share it and a thin link shows progress.
constexpr size_t kFullEnvelopeBytes = size_t{128} << 10U;

}  // namespace

OutgoingProposals::OutgoingProposals(Node& node, std::string sink, std::string stream)
    : node_(node), sink_(std::move(sink)), stream_(std::move(stream)), spool_(node.proposals(stream_)) {}

bool OutgoingProposals::needs_restart() const { return run_ == 0 || spool_.state(sink_).run != run_; }

// The clock only makes it likely that the run is later than one that a relay has from before. If it is not, the relay
// says so.
void OutgoingProposals::restart(const ProposalId& settled) {
  run_ = spool_.begin_run(sink_, static_cast<uint64_t>(std::max(runtime().wall_time(), int64_t{1})));
  offset_ = 0;
  settled_ = settled;
  gathered_.clear();
  continues_ = is_continued_ = false;
}

bool OutgoingProposals::has_room() const {
  const RunState state = spool_.state(sink_);
  return run_ != 0 && state.run == run_ && state.has_room;
}

void OutgoingProposals::add(const Proposal& piece, uint64_t newest) {
  put_sized(gathered_, encode_proposal(piece));
  newest_ = newest;
  is_continued_ = piece.is_continued;
  if (gathered_.size() >= kFullEnvelopeBytes) flush();
}

void OutgoingProposals::flush() {
  const ProposalEnvelope envelope{settled_, newest_, continues_, is_continued_, std::exchange(gathered_, {})};
  if (envelope.pieces.empty() || run_ == 0) return;
  // If this fails, its pieces are missing from the run, which therefore must not go on.
  const uint64_t run = std::exchange(run_, 0);
  const std::shared_ptr<const ActiveTopology> active = node_.active_topology();
  const NodeSpec& origin = active->topology.origin_of(stream_);
  if (origin.seal && !origin.key) {
    throw Error(Remedy("Put {}.pub into keys_dir, and run `fanlog activate`", origin.name),
                "local writes cannot be sealed, as the topology has no key for {}", origin.name);
  }
  const std::string bytes =
      sign_envelope(envelope, {stream_, sink_, run, offset_}, node_.key(), origin.seal ? origin.key : std::nullopt);
  spool_.append(sink_, run, bytes);
  run_ = run;
  offset_ += bytes.size();
  continues_ = is_continued_;
}

bool OutgoingProposals::is_delivered() const {
  const RunState state = spool_.state(sink_);
  return run_ != 0 && state.run == run_ && gathered_.empty() && state.first == state.next;
}

}  // namespace fanlog
