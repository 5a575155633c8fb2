#include "relay/transfer/backfill.h"

#include <utility>

#include "support/log.h"

namespace fanlog::link {
namespace {

constexpr std::chrono::seconds kMemoryOfLoss{10};
constexpr std::chrono::seconds kPatienceWithFullDisk{60};

}  // namespace

bool Backfill::ask_for(FrameNumber frame) {
  std::erase_if(lost_, [this](const auto& loss) { return clock_.now() >= loss.second; });
  if (lost_.contains(frame)) return false;
  if (!busy()) next_ = frame;
  return true;
}

void Backfill::take(const Frame& frame, uint64_t generation) {
  const std::shared_ptr<Lane> live = queue_.lanes().find(kLiveLane);
  if (!live) return reset();
  frames_.push_back(frame);
  next_ = frame.header().number + 1;
  if (!live->can_fill_hole(frames_)) return;
  if (queue_.fill_hole(frames_, generation)) {
    log::info("fetched frames {} to {} again", frames_.front().header().number, frame.header().number);
  } else {
    note_no_room();
  }
  reset();
}

void Backfill::note_no_room() {
  if (std::exchange(blocked_, first()) != first()) blocked_since_ = clock_.now();
  if (clock_.now() < blocked_since_ + kPatienceWithFullDisk) return;
  log::warning("frame {} cannot be fetched again, as the disk has no room for it", first());
  give_up();
}

void Backfill::give_up() {
  lost_[first()] = clock_.now() + kMemoryOfLoss;
  reset();
}

void Backfill::reset() {
  next_.reset();
  frames_.clear();
}

}  // namespace fanlog::link
