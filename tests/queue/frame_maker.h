#pragma once

#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "relay/queue/stream_queue.h"
#include "scheme/handover_state.h"

namespace fanlog::test {

inline Audience audience_of(const std::vector<std::string>& sinks) {
  Audience ids;
  for (const std::string& sink : sinks) ids.push_back(sink_id(sink));
  std::sort(ids.begin(), ids.end());
  return ids;
}

// Bytes that do not compress.
inline std::string noise(size_t size) {
  std::mt19937_64 random(size);
  std::string bytes;
  while (bytes.size() < size) {
    const uint64_t word = random();
    bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
  }
  bytes.resize(size);
  return bytes;
}

// Makes one lane's frames, as an origin would.
class FrameMaker {
 public:
  explicit FrameMaker(const SecretKey& key, FrameHeader first = {.epoch = 7}) : key_(key), next_(std::move(first)) {}

  static FrameMaker side_lane(const SecretKey& key, LaneId lane, const std::vector<std::string>& addressees) {
    return FrameMaker(key, {.epoch = 7, .lane = lane, .addressees = audience_of(addressees)});
  }

  // With a section for each of `sinks`, or else one for all.
  Frame next(size_t section_bytes = 100, const std::vector<std::string>& sinks = {}) {
    std::vector<SectionDraft> sections;
    for (const std::string& sink : sinks)
      sections.push_back({.audience = {sink_id(sink)}, .bytes = noise(section_bytes)});
    if (sinks.empty()) sections.push_back({.bytes = noise(section_bytes)});
    ++next_.total_changes;
    Frame frame = Frame::sign(next_, sections, key_, format);
    next_ = header_after(frame);
    hashes_[frame.header().number] = frame.hash();
    return frame;
  }

  Frame last() {
    next_.ends_lane = true;
    return next();
  }

  void use_key(const SecretKey& key) { key_ = key; }
  FrameNumber count() const { return next_.number; }

  // Whether the queue holds all frames made so far from `from` on, with all that `sinks` need.
  bool is_held_by(StreamQueue& queue, FrameNumber from = 0, const std::vector<std::string>& sinks = {}) const {
    const std::optional<LaneState> state = queue.state(next_.lane);
    if (!state || state->first > from || state->next != count()) return false;
    const std::unique_ptr<LaneReader> reader = queue.read(next_.lane, from);
    for (FrameNumber number = from; number < count(); ++number) {
      const std::optional<Frame> frame = reader->next();
      if (!frame || frame->hash() != hashes_.at(number) || !frame->covers(audience_of(sinks))) return false;
    }
    return true;
  }

  FrameFormat format = kNewestFrameFormat;

 private:
  SecretKey key_;
  FrameHeader next_;
  std::map<FrameNumber, Hash> hashes_;
};

}  // namespace fanlog::test
