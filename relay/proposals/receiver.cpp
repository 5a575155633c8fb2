#include "relay/proposals/receiver.h"

#include <utility>

namespace fanlog::link {
namespace {

// No clock and no disk gets this far, and counting on from here cannot overflow.
constexpr uint64_t kLargestRunNumber = uint64_t{1} << 62U;

ProposalAck ack_of(const std::string& sink, const RunState& state) {
  return {sink, state.run, state.released, state.next, !state.has_room};
}

}  // namespace

void ProposalReceiver::on_chunk(const std::string& child, const ProposalChunk& chunk) {
  if (chunk.run > kLargestRunNumber || chunk.first > kLargestRunNumber) return;
  spool_.receive(chunk.sink, chunk.run, chunk.first, chunk.offset, chunk.bytes);
  RunState state = spool_.state(chunk.sink);
  // Room may have come since the bytes were turned away, but the child must hear that it has to send them again.
  if (!chunk.bytes.empty() && state.run == chunk.run && state.next >= chunk.offset &&
      state.next - chunk.offset < chunk.bytes.size()) {
    state.has_room = false;
  }
  told_[chunk.sink][child] = state;
  if (!state.has_room) full_.insert(chunk.sink);
  send_(child, ack_of(chunk.sink, state));
}

void ProposalReceiver::on_closed(const std::string& child) {
  for (auto& [sink, children] : told_) children.erase(child);
}

void ProposalReceiver::advance(const std::set<std::string>& changed) {
  for (const std::string& sink : std::exchange(full_, {})) tell(sink);
  for (const std::string& sink : changed) tell(sink);
}

void ProposalReceiver::tell(const std::string& sink) {
  const auto children = told_.find(sink);
  if (children == told_.end()) return;
  const RunState state = spool_.state(sink);
  if (!state.has_room) full_.insert(sink);
  for (auto& [child, told] : children->second) {
    if (std::exchange(told, state) != state) send_(child, ack_of(sink, state));
  }
}

}  // namespace fanlog::link
