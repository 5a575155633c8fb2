#include "origin/freshness_prover.h"

#include "origin/stream/live_writer.h"
#include "relay/control/proofs.h"

namespace fanlog {
namespace {

// Beyond this, a new end takes the place of the one before it.
constexpr size_t kMostAwaitedEnds = 4096;

}  // namespace

void FreshnessProver::note_log_end(Instant moment, const SourcePosition& end) {
  if (!awaited_.empty() && (awaited_.back().position == end || awaited_.size() == kMostAwaitedEnds))
    awaited_.pop_back();
  awaited_.push_back({moment, end});
}

void FreshnessProver::prove() {
  const LaneWriter& lane = live_.lane();
  const auto has_passed = [&] { return !awaited_.empty() && awaited_.front().position <= lane.source_position(); };
  // Until the catalog has been read, the stream may lack a table or a change of one.
  if (!has_passed() || live_.scheme().is_catalog_stale) return;
  // A crash could give a frame that is not synced other contents.
  if (lane.has_bundle() || origin_.queue.state(kLiveLane).value_or(LaneState()).synced < lane.next_frame()) return;
  Instant moment;
  for (; has_passed(); awaited_.pop_front()) moment = awaited_.front().moment;
  origin_.node.prove(origin_.stream, {origin_.epoch(), lane.next_frame(), moment});
}

}  // namespace fanlog
