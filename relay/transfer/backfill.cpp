#include "relay/transfer/backfill.h"

#include "support/log.h"

namespace fanlog::link {
namespace {

constexpr std::chrono::seconds kMemoryOfLoss{10};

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
  }
  reset();
}

void Backfill::give_up() {
  lost_[next() - frames_.size()] = clock_.now() + kMemoryOfLoss;
  reset();
}

void Backfill::reset() {
  next_.reset();
  frames_.clear();
}

}  // namespace fanlog::link
