#include "tests/simulation/frames/frame_source.h"

#include "tests/queue/frame_maker.h"

namespace fanlog::test {

FrameSource::FrameSource(const SecretKey& key, Audience sinks, Dice& dice, Trace& trace, bool keeps_frames_small)
    : key_(key), sinks_(std::move(sinks)), dice_(dice), trace_(trace), keeps_frames_small_(keeps_frames_small) {}

void FrameSource::resume(StreamQueue& queue) {
  for (auto& [id, lane] : lanes_) {
    const std::optional<LaneState> state = queue.state(id);
    // A lane that has ended may be deleted. Its sinks tell whether that was too early.
    if (!state && lane.has_ended() && lane.promised > 0) continue;
    const FrameNumber next = state ? state->next : FrameNumber();
    trace_.expect(next >= lane.promised, "lost frame {} of lane {}, which was synced or sent", next, id);
    trace_.expect(next <= lane.frames.size(), "found frames in lane {} that were cut before", id);
    if (next > lane.frames.size()) return;
    lane.frames.erase(lane.frames.begin() + static_cast<ptrdiff_t>(next), lane.frames.end());
    lane.promised = next;
    if (state) check(queue.newest(id).value(), id, next - 1, sinks_);
  }
  std::erase_if(lanes_, [](const auto& lane) { return lane.first != kLiveLane && lane.second.frames.empty(); });
}

void FrameSource::write(StreamQueue& queue) {
  if (head() > 0 && dice_.one_in(15) && queue.has_room(newest_lane_ + 1)) {
    lanes_[++newest_lane_].addressees = some_of(sinks_);
    return append(queue, newest_lane_, dice_.one_in(6));
  }
  const auto& [id, lane] = dice_.pick(lanes_);
  const bool live = id == kLiveLane || lane.has_ended() || dice_.one_in(3);
  append(queue, live ? kLiveLane : id, !live && dice_.one_in(8));
}

void FrameSource::end_side_lanes(StreamQueue& queue) {
  for (const auto& [id, lane] : lanes_) {
    if (id != kLiveLane && !lane.has_ended()) append(queue, id, true);
  }
}

void FrameSource::append(StreamQueue& queue, LaneId id, bool ends_lane) {
  if (!queue.has_room(id)) return;
  Lane& lane = lanes_.at(id);
  FrameHeader header{.epoch = 7, .lane = id, .number = FrameNumber(lane.frames.size()), .addressees = lane.addressees};
  header.ends_lane = ends_lane;
  if (!lane.frames.empty()) {
    header.previous = lane.frames.back().hash();
    header.total_bytes = lane.frames.back().header().total_bytes;
  }
  std::vector<SectionDraft> sections(1 + dice_.below(3));
  for (SectionDraft& section : sections) {
    if (id != kLiveLane || !dice_.one_in(4)) section.audience = some_of(id == kLiveLane ? sinks_ : lane.addressees);
    section.bytes = make_bytes();
  }
  lane.frames.push_back(Frame::sign(header, sections, key_));
  queue.append(lane.frames.back());
}

Audience FrameSource::some_of(const Audience& sinks) {
  const SinkId certain = dice_.pick(sinks);
  Audience chosen;
  for (const SinkId sink : sinks) {
    if (sink == certain || dice_.one_in(3)) chosen.push_back(sink);
  }
  return chosen;
}

// A few are large enough to be written in two parts, or to travel in several pieces.
std::string FrameSource::make_bytes() {
  static const std::string pool = noise(200'000);
  const size_t limit = keeps_frames_small_ ? 1000 : dice_.one_in(400) ? 100'000 : dice_.one_in(100) ? 25'000 : 400;
  const size_t size = 1 + dice_.below(limit);
  return pool.substr(dice_.below(pool.size() - size), size);
}

void FrameSource::note_synced(StreamQueue& queue) {
  for (auto& [id, lane] : lanes_) {
    if (lane.promised == lane.frames.size()) continue;
    if (const std::optional<LaneState> state = queue.state(id)) lane.promised = std::max(lane.promised, state->synced);
  }
  queue.release(kLiveLane, lanes_.at(kLiveLane).promised);
}

void FrameSource::note_sent(const Frame& frame) {
  FrameNumber& promised = lanes_.at(frame.header().lane).promised;
  promised = std::max(promised, frame.header().number + 1);
}

void FrameSource::check(const Frame& frame, LaneId lane, FrameNumber number, const Audience& sinks) const {
  const auto found = lanes_.find(lane);
  if (found == lanes_.end() || number >= found->second.promised) {
    return trace_.expect(false, "has frame {} of lane {}, which the origin never sent", number, lane);
  }
  const Frame& original = found->second.frames.at(number);
  trace_.expect(frame.only_for(sinks).bytes() == original.only_for(sinks).bytes(),
                "has other bytes than the origin as frame {} of lane {}", number, lane);
}

}  // namespace fanlog::test
