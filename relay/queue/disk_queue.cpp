#include "relay/queue/disk_queue.h"

#include <algorithm>
#include <utility>

#include "relay/queue/record.h"
#include "support/runtime/disk_full.h"

namespace fanlog {
namespace {

// A sink with this much room asks no parent to keep an open transaction in advance. That would take the parent's disk
// for every large transaction, and few queues could hold one that is larger still.
constexpr uint64_t kAmpleDiskBytes = uint64_t{16} << 30U;

bool has_only_live_rows(const FrameHeader& header) {
  const auto has_rows = [](const SectionInfo& section) { return section.kind == SectionKind::Rows; };
  return header.lane == kLiveLane && header.part == Part::Whole && !header.sections.empty() &&
         std::ranges::all_of(header.sections, has_rows);
}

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

bool DiskQueue::add(const Frame& frame, SyncedBy synced_by) {
  if (!lanes_.append(frame)) return false;
  if (was_refused_) was_refused_ = false;
  const FrameHeader& header = frame.header();
  if (synced_by == SyncedBy::Queue) (header.lane == kLiveLane ? options_.wants_sync_live : options_.wants_tidy)();
  // No other thread of an origin has anything to do about the rows that capture writes.
  if (!options_.is_origin || !has_only_live_rows(header)) signals_.wake();
  return true;
}

// Returns false if the disk has no room for the frame.
bool DiskQueue::try_to_add_own(const Frame& frame, SyncedBy synced_by) try {
  const FrameHeader& header = frame.header();
  // A large row is cut into many frames at once. It must leave the disk's last room to the origin's checkpoint, without
  // which no frame may be deleted.
  const bool may_be_of_large_row = (header.is_continued() || header.part == Part::Early) &&
                                   header.sections.size() == 1 && header.sections[0].kind != SectionKind::Control;
  if (may_be_of_large_row && room_.is_at_ceiling(header.lane)) return false;
  if (add(frame, synced_by)) return true;
  throw Error("frame {} does not follow the newest of lane {} in {}", header.number, header.lane,
              lanes_.folder().native());
} catch (const DiskFull& full) {
  note_refusal(full);
  return false;
}

void DiskQueue::append(const Frame& frame, SyncedBy synced_by) {
  const LaneId lane = frame.header().lane;
  if (lanes_.has_ended(lane)) throw Error("lane {} of {} has ended", lane, lanes_.folder().native());
  if (!has_unwritten(lane) && try_to_add_own(frame, synced_by)) return;
  const std::lock_guard lock(unwritten_mutex_);
  unwritten_[lane].push_back(frame);
  any_unwritten_ = true;
}

bool DiskQueue::has_unwritten(LaneId lane) const {
  if (!any_unwritten_) return false;
  const std::lock_guard lock(unwritten_mutex_);
  return unwritten_.contains(lane);
}

void DiskQueue::write_unwritten() {
  if (!any_unwritten_) return;
  const std::lock_guard lock(unwritten_mutex_);
  for (auto& [lane, frames] : unwritten_) {
    while (!frames.empty() && (lanes_.has_ended(lane) || try_to_add_own(frames.front()))) frames.pop_front();
  }
  std::erase_if(unwritten_, [](const auto& lane) { return lane.second.empty(); });
  any_unwritten_ = !unwritten_.empty();
}

DiskQueue::Receipt DiskQueue::receive(const Frame& frame, uint64_t generation) {
  const std::lock_guard receiving(intake_mutex_);
  if (signals_.intake().generation != generation || lanes_.is_finished(frame.header().lane)) return Receipt::Outdated;
  try {
    return add(frame) ? Receipt::Taken : Receipt::DoesNotFollow;
  } catch (const DiskFull& full) {
    note_refusal(full);
    return Receipt::DiskIsFull;
  }
}

bool DiskQueue::fill_hole(const std::vector<Frame>& frames, uint64_t generation) {
  const std::lock_guard receiving(intake_mutex_);
  const std::shared_ptr<Lane> live = lanes_.find(kLiveLane);
  try {
    if (live && signals_.intake().generation == generation) live->fill_hole(frames);
  } catch (const DiskFull& full) {
    note_refusal(full);
    return false;
  }
  return true;
}

void DiskQueue::note_refusal(const Error& refusal) {
  const std::lock_guard lock(failure_mutex_);
  refusals_ = {refusals_.count + 1, refusal.what()};
  was_refused_ = true;
}

DiskQueue::Refusals DiskQueue::refusals() const {
  const std::lock_guard lock(failure_mutex_);
  return {refusals_.count, was_refused_ ? refusals_.latest : ""};
}

FrameNumber DiskQueue::wanted_again_from() const {
  const FrameNumber needed(needed_from_.load());
  const std::optional<LaneSummary> live = lanes_.summary(kLiveLane);
  if (needed == 0 || !live || needed < live->first) return needed;
  return room_.limits().ceiling < kAmpleDiskBytes ? std::min(live->oldest_open, live->synced) : live->synced;
}

bool DiskQueue::sync(LaneId lane) {
  write_unwritten();
  const bool is_all_written = !has_unwritten(lane);
  sync_written(lane);
  return is_all_written;
}

void DiskQueue::sync_written(LaneId lane) {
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
  const std::scoped_lock alone(intake_mutex_, tidy_mutex_, unwritten_mutex_);
  unwritten_.clear();
  any_unwritten_ = false;
  needed_from_ = 0;
  const std::vector<std::shared_ptr<Lane>> lanes = lanes_.take_all();
  signals_.restart_intake(std::nullopt, 0);
  lanes_.forget_finished();
  for (const std::shared_ptr<Lane>& lane : lanes) lane->destroy();
  options_.wants_links();
  signals_.wake();
}

void DiskQueue::sync_live() {
  try {
    sync_written(kLiveLane);
  } catch (const std::exception& failure) {
    fail(failure.what());
  }
}

void DiskQueue::tidy() {
  const std::lock_guard tidying(tidy_mutex_);
  try {
    for (const LaneId lane : side_lanes()) sync_written(lane);
    if (trimmer_.sweep()) {
      options_.wants_links();
      signals_.wake();
    }
    write_unwritten();
  } catch (const DiskFull&) {
    // A deleted folder could not be made again. Retention asks for another try every second.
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
