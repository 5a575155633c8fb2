#include "relay/queue/disk_queue.h"

#include <utility>

#include "relay/queue/record.h"

namespace fanlog {
namespace {

class DiskLaneReader final : public LaneReader {
 public:
  DiskLaneReader(const LaneSet& lanes, LaneId id, FrameNumber from) : lanes_(lanes), id_(id), cursor_{.number = from} {}

  std::optional<Frame> next() override {
    const std::shared_ptr<Lane> lane = lanes_.find(id_);
    if (!lane && lanes_.is_finished(id_)) throw FrameLost("lane {} is no longer in {}", id_, lanes_.folder().native());
    if (!lane) return std::nullopt;
    if (lane != lane_.lock()) {
      lane_ = lane;
      cursor_.segment.reset();
    }
    return lane->read(cursor_);
  }

 private:
  const LaneSet& lanes_;
  const LaneId id_;
  // The lane that the cursor's offset refers to. `start_over` replaces the lane, and the offset is then invalid.
  std::weak_ptr<Lane> lane_;
  Lane::Cursor cursor_;
};

}  // namespace

DiskQueue::DiskQueue(FileSystem& disk, const FileSystem::Path& folder, Options options)
    : options_(std::move(options)),
      notes_(disk, folder, options_.wants_tidy),
      lanes_(disk, folder, {options_.segment_bytes, options_.cache_bytes, options_.zeros_ahead},
             options_.is_origin ? OnDamage::Throw : OnDamage::Cut, notes_, signals_),
      room_(lanes_, signals_),
      trimmer_(lanes_, notes_, options_.wants_tidy) {}

std::optional<Frame> DiskQueue::newest(LaneId lane) const {
  const std::shared_ptr<Lane> found = lanes_.find(lane);
  return found ? found->newest() : std::nullopt;
}

FrameNumber DiskQueue::first_unarchived() const {
  const std::shared_ptr<Lane> live = lanes_.find(kLiveLane);
  return live ? live->frame_after_bytes(0) : FrameNumber();
}

std::unique_ptr<LaneReader> DiskQueue::read(LaneId lane, FrameNumber from) {
  return std::make_unique<DiskLaneReader>(lanes_, lane, from);
}

bool DiskQueue::add(const Frame& frame) {
  if (!lanes_.append(frame)) return false;
  (frame.header().lane == kLiveLane ? options_.wants_sync_live : options_.wants_tidy)();
  signals_.wake();
  return true;
}

void DiskQueue::append(const Frame& frame) {
  const FrameHeader& header = frame.header();
  const std::string& folder = lanes_.folder().native();
  if (lanes_.has_ended(header.lane)) throw Error("lane {} of {} has ended", header.lane, folder);
  if (!add(frame)) {
    throw Error("frame {} does not follow the newest of lane {} in {}", header.number, header.lane, folder);
  }
}

DiskQueue::Receipt DiskQueue::receive(const Frame& frame, uint64_t generation) {
  const std::lock_guard receiving(intake_mutex_);
  if (signals_.intake().generation != generation) return Receipt::Outdated;
  return add(frame) ? Receipt::Taken : Receipt::DoesNotFollow;
}

void DiskQueue::fill_hole(const std::vector<Frame>& frames, uint64_t generation) {
  const std::lock_guard receiving(intake_mutex_);
  const std::shared_ptr<Lane> live = lanes_.find(kLiveLane);
  if (live && signals_.intake().generation == generation) live->fill_hole(frames);
}

void DiskQueue::sync(LaneId lane) {
  try {
    if (lanes_.sync(lane)) options_.wants_links();
  } catch (const Error& failure) {
    fail(failure.what());
    throw;
  }
}

void DiskQueue::start_at(std::optional<FrameNumber> frame, Epoch epoch) {
  {
    const std::lock_guard no_frame(intake_mutex_);
    const Intake intake = signals_.intake();
    if (lanes_.find(kLiveLane) || (intake.told && intake.start == frame && intake.epoch == epoch)) return;
    signals_.restart_intake(frame, epoch);
  }
  options_.wants_links();
}

// Here and in `start_over`, the lanes go before the generation changes. Otherwise the links could find a gap in an old
// lane and report it for the new generation.
void DiskQueue::fetch_again(FrameNumber from) {
  const std::scoped_lock alone(intake_mutex_, tidy_mutex_);
  const std::shared_ptr<Lane> live = lanes_.take_live();
  signals_.restart_intake(from, live ? live->summary().value().epoch : signals_.intake().epoch);
  if (live) live->destroy();
  options_.wants_links();
  signals_.wake();
}

void DiskQueue::start_over() {
  const std::scoped_lock alone(intake_mutex_, tidy_mutex_);
  const std::vector<std::shared_ptr<Lane>> lanes = lanes_.take_all();
  signals_.restart_intake(std::nullopt, 0);
  lanes_.forget_finished();
  for (const std::shared_ptr<Lane>& lane : lanes) lane->destroy();
  options_.wants_links();
  signals_.wake();
}

void DiskQueue::sync_live() {
  try {
    sync(kLiveLane);
  } catch (const std::exception& failure) {
    fail(failure.what());
  }
}

void DiskQueue::tidy() {
  const std::lock_guard tidying(tidy_mutex_);
  try {
    for (const LaneId lane : side_lanes()) sync(lane);
    if (!trimmer_.sweep()) return;
    options_.wants_links();
    signals_.wake();
  } catch (const std::exception& failure) {
    fail(failure.what());
  }
}

void DiskQueue::fail(const std::string& failure) {
  {
    const std::lock_guard lock(failure_mutex_);
    if (failure_.empty()) failure_ = failure;
  }
  options_.wants_links();
}

void DiskQueue::throw_if_failed() const {
  const std::lock_guard lock(failure_mutex_);
  if (!failure_.empty()) throw Error(Remedy("Free or mend the disk, then start the node again"), "{}", failure_);
}

}  // namespace fanlog
