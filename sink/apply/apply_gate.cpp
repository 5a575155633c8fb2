#include "sink/apply/apply_gate.h"

#include <algorithm>

#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

// Whether the pause lies in or before this frame. A header has the latest commit time so far, so the first frame whose
// time reaches the pause holds the first commit that must wait.
bool reaches(const Pause& pause, const FrameHeader& end) {
  if (pause.time) return end.commit_time >= *pause.time;
  return !pause.position || end.number >= pause.position->frame;
}

// The index of the first commit that must wait. Times need not rise with the order of the commits.
uint32_t first_to_wait(const Pause& pause, const std::vector<RowSection>& sections) {
  uint32_t end = 0;
  uint32_t first = pause.position ? pause.position->commit : UINT32_MAX;
  for (const RowSection& section : sections) {
    for (const RowSection::Transaction& run : section.transactions) {
      end = std::max(end, run.commit.index + 1);
      if (pause.time && run.commit.time >= *pause.time) first = std::min(first, run.commit.index);
    }
  }
  return std::min(first, end);
}

}  // namespace

bool ApplyGate::obey(const NodeSpec& sink, uint64_t version) {
  if (state_.loads.empty()) state_.notes.set_flag(Note::FirstLoad, false);
  version_ = version;
  delay_ = sink.delay;
  if (sink.pause == pause_) return false;
  pause_ = sink.pause;
  hold_ = Hold::None;
  has_split_ = false;
  return pause_.has_value();
}

void ApplyGate::note_join() {
  if (delay_.count() != 0 && !state_.loads.empty()) state_.notes.set_flag(Note::FirstLoad, true);
}

// A pause at a position, or at a time that has passed, overrides the delay: the operator wants the target at that point
// now, and not once the delay has run out. The delay is also off during the sink's first load.
bool ApplyGate::delays() const {
  if (pause_ && (pause_->position || (pause_->time && *pause_->time <= microseconds_since_1970()))) return false;
  return delay_.count() != 0 && !state_.notes.has(Note::FirstLoad);
}

const FrameHeader* ApplyGate::end_of(const Frame& frame) {
  const FrameHeader& header = frame.header();
  if (header.part != Part::First) return &header;
  if (!scout_.reader || scout_.first != header.number)
    scout_ = {header.number, queue_.read(kLiveLane, header.number), microseconds_since_1970()};
  while (!scout_.last) {
    std::optional<Frame> piece = scout_.reader->next();
    if (!piece) return nullptr;
    if (!piece->header().is_continued()) scout_.last = std::move(piece);
  }
  return &scout_.last->header();
}

bool ApplyGate::stops(const Frame& frame, bool joining, bool cannot_see_end) {
  hold_ = Hold::None;
  const bool is_delayed = !joining && delays();
  if (!pause_ && !is_delayed) return false;
  const FrameHeader* end = end_of(frame);
  held_time_ = (end != nullptr ? *end : frame.header()).commit_time;
  // That bound serves a delay. A pause must lie exactly before or after the commit, so it goes on waiting.
  const bool goes_by_bound = end == nullptr && cannot_see_end && !pause_;
  if (goes_by_bound) held_time_ = scout_.seen_at;
  if (is_delayed && held_time_ > microseconds_since_1970() - std::chrono::microseconds(delay_).count()) {
    hold_ = Hold::Delay;
  } else if (pause_ && reaches(*pause_, end != nullptr ? *end : frame.header())) {
    hold_ = Hold::Pause;
  } else if (end == nullptr && !goes_by_bound) {
    hold_ = Hold::Unfinished;
  }
  return hold_ != Hold::None;
}

bool ApplyGate::may_split(const Frame& frame) const {
  if (hold_ != Hold::Pause || has_split_ || frame.header().part != Part::Whole) return false;
  return pause_->time || (pause_->position && pause_->position->frame == frame.header().number);
}

void ApplyGate::apply_front(const Frame& frame, RowApplier& rows) {
  has_split_ = true;
  const FrameHeader& header = frame.header();
  SectionDecoder decoder(&recipient_);
  std::vector<RowSection> sections;
  for (size_t i = 0; i < header.sections.size(); ++i) {
    if (!recipient_.reads(frame, i) || state_.loads.contains(header.sections[i].table)) continue;
    if (std::optional<RowSection> section = decoder.rows(frame, i)) sections.push_back(std::move(*section));
  }
  Progress progress = *state_.session.progress();
  const uint32_t cut = first_to_wait(*pause_, sections);
  if (cut <= progress.position.commit) return;
  progress.position.commit = cut;
  for (RowSection& section : sections) {
    std::erase_if(section.transactions, [&](const auto& run) { return run.commit.index >= cut; });
    for (const auto& run : section.transactions) progress.commit_time = std::max(progress.commit_time, run.commit.time);
  }
  std::erase_if(sections, [](const RowSection& section) { return section.transactions.empty(); });
  rows.add(header, std::move(sections));
  state_.session.set_progress(std::move(progress));
}

}  // namespace fanlog
