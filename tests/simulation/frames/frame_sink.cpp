#include "tests/simulation/frames/frame_sink.h"

#include <utility>

#include "relay/queue/record.h"

namespace fanlog::test {

void FrameSink::resume(StreamQueue& queue) {
  queue.start_at(rejoining_ ? std::nullopt : std::optional(applied_.at(kLiveLane)));
}

void FrameSink::apply(StreamQueue& queue, unsigned limit) {
  if (const std::string gap = queue.signals().gap(); !gap.empty()) return start_over(queue, gap);
  apply_lane(queue, kLiveLane, limit);
  for (const LaneId lane : queue.side_lanes()) {
    if (intersects(source_.lanes().at(lane).addressees, sinks_)) apply_lane(queue, lane, limit);
  }
}

void FrameSink::apply_lane(StreamQueue& queue, LaneId lane, unsigned limit) {
  const std::optional<LaneState> state = queue.state(lane);
  if (!state) return;
  FrameNumber& applied = applied_[lane];
  if (lane == kLiveLane && std::exchange(rejoining_, false)) applied = state->first;
  try {
    std::unique_ptr<LaneReader>& reader = readers_[lane];
    for (; limit > 0 && applied < state->next; --limit) {
      if (!reader) reader = queue.read(lane, applied);
      const std::optional<Frame> frame = reader->next();
      if (!frame) break;
      source_.check(*frame, lane, applied++, sinks_);
    }
    queue.release(lane, applied);
  } catch (const FrameLost& loss) {
    on_frame_lost(queue, lane, loss.what());
  }
}

void FrameSink::on_frame_lost(StreamQueue& queue, LaneId lane, const std::string& why) {
  trace_.expect(allows_gaps_, "cannot read a frame, though nothing was evicted or destroyed: {}", why);
  readers_.erase(lane);
  if (lane != kLiveLane) return queue.release(lane, kNoFrame);
  trace_.note("fetches again: " + why);
  queue.fetch_again(applied_.at(lane));
}

void FrameSink::start_over(StreamQueue& queue, const std::string& why) {
  trace_.expect(allows_gaps_, "has a gap, though nothing was evicted or destroyed: {}", why);
  trace_.note("starts over: " + why);
  trace_.count("sink starts over");
  rejoining_ = true;
  readers_.clear();
  queue.start_over();
}

std::string FrameSink::lacks() const {
  if (rejoining_) return "a frame to start from";
  for (const auto& [id, lane] : source_.lanes()) {
    if (id != kLiveLane && (allows_gaps_ || lost_lanes_.contains(id) || !intersects(lane.addressees, sinks_))) continue;
    const FrameNumber applied = applied_.contains(id) ? applied_.at(id) : FrameNumber();
    if (applied != lane.frames.size()) return fmt::format("frame {} of lane {}", applied, id);
  }
  return {};
}

}  // namespace fanlog::test
