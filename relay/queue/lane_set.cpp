#include "relay/queue/lane_set.h"

#include <algorithm>
#include <utility>

#include "relay/queue/record.h"
#include "support/bytes.h"
#include "support/log.h"

namespace fanlog {
namespace {

constexpr const char* kLiveFolder = "live";
constexpr const char* kFinishedNote = "finished";
constexpr size_t kFinishedLanesKept = 4096;
constexpr uint64_t kSegmentsPerQueue = 16;
constexpr uint64_t kSmallestSegment = uint64_t{16} << 10U;

}  // namespace

LaneSet::LaneSet(FileSystem& disk, FileSystem::Path folder, Lane::Limits live_limits, OnDamage on_damage,
                 NoteStore& notes, StreamSignals& signals)
    : disk_(disk),
      folder_(std::move(folder)),
      live_limits_(live_limits),
      on_damage_(on_damage),
      notes_(notes),
      signals_(signals),
      segment_bytes_(live_limits.segment_bytes) {
  disk_.make_folder(folder_);
  load_finished();
  recover_lanes();
}

void LaneSet::load_finished() {
  const std::string note = notes_.load(kFinishedNote);
  ByteReader reader(note);
  if (!reader.done()) forgotten_ = LaneId(reader.varint());
  while (!reader.done()) finished_.emplace(reader.varint());
}

std::string LaneSet::encode_finished() const {
  std::string note;
  put_varint(note, forgotten_);
  for (const LaneId lane : finished_) put_varint(note, lane);
  return note;
}

void LaneSet::recover_lanes() {
  for (const FolderEntry& entry : disk_.list(folder_)) {
    const std::optional<LaneId> id =
        entry.name == kLiveFolder ? kLiveLane : std::optional<LaneId>(parse_number(entry.name));
    if (entry.name.ends_with(Lane::kDeletedSuffix) || (id && finished_.contains(*id))) {
      disk_.remove(folder_ / entry.name);
    } else if (id) {
      std::shared_ptr<Lane> lane = recover(*id);
      if (lane && lane->summary()) {
        lanes_[*id] = std::move(lane);
      } else {
        disk_.remove(folder_ / entry.name);
      }
    }
  }
  disk_.sync_folder(folder_);
}

// Only an origin's lanes throw on damage. An origin drops a damaged side lane, and its children then abandon that lane.
std::shared_ptr<Lane> LaneSet::recover(LaneId lane) const {
  try {
    return open(lane);
  } catch (const FrameLost& damage) {
    if (lane != kLiveLane) {
      log::error("{}; the lane is given up. Check the disk", damage.what());
      return nullptr;
    }
    throw FrameLost(
        Remedy("Check the disk, then delete {} and start the node again; it recovers the stream from its children",
               folder_.native()),
        "{}, and an origin cannot make it again", damage.what());
  }
}

// Only the live lane gets a cache and zeros: it alone is on the latency path, and there may be any number of others.
std::shared_ptr<Lane> LaneSet::open(LaneId lane) const {
  const bool is_live = lane == kLiveLane;
  Lane::Limits limits = is_live ? live_limits_ : Lane::Limits{};
  limits.segment_bytes = segment_bytes_;
  return std::make_shared<Lane>(disk_, folder_ / (is_live ? kLiveFolder : std::to_string(lane)), limits, on_damage_);
}

std::shared_ptr<Lane> LaneSet::find(LaneId lane) const {
  const std::lock_guard lock(mutex_);
  const auto found = lanes_.find(lane);
  return found == lanes_.end() ? nullptr : found->second;
}

std::optional<LaneSummary> LaneSet::summary(LaneId lane) const {
  const std::shared_ptr<Lane> found = find(lane);
  return found ? found->summary() : std::nullopt;
}

std::vector<LaneId> LaneSet::side_lanes() const {
  const std::lock_guard lock(mutex_);
  std::vector<LaneId> ids;
  for (auto lane = lanes_.upper_bound(kLiveLane); lane != lanes_.end(); ++lane) ids.push_back(lane->first);
  return ids;
}

QueueUsage LaneSet::usage() const {
  const std::lock_guard lock(mutex_);
  QueueUsage usage;
  for (const auto& [id, lane] : lanes_) {
    const uint64_t bytes = lane->summary().value_or(LaneSummary{}).disk_bytes;
    usage.all += bytes;
    if (id != kLiveLane) usage.side += bytes;
  }
  return usage;
}

bool LaneSet::append(const Frame& frame) {
  const LaneId id = frame.header().lane;
  if (const std::shared_ptr<Lane> lane = find(id)) return lane->append(frame);
  std::shared_ptr<Lane> lane = open(id);
  if (!lane->append(frame)) return false;
  const std::lock_guard lock(mutex_);
  lanes_[id] = std::move(lane);
  ++version_;
  return true;
}

bool LaneSet::sync(LaneId lane) {
  const std::shared_ptr<Lane> found = find(lane);
  if (!found) return false;
  const std::optional<LaneSummary> before = found->summary();
  if (!found->sync()) return false;
  if (before && before->synced == before->first) ++version_;
  return true;
}

void LaneSet::release(LaneId lane, FrameNumber frame) {
  if (is_finished(lane)) return;
  const std::lock_guard lock(mutex_);
  released_[lane] = frame;
}

FrameNumber LaneSet::released(LaneId lane) const {
  const std::lock_guard lock(mutex_);
  const auto found = released_.find(lane);
  return found == released_.end() ? FrameNumber() : found->second;
}

void LaneSet::abandon(LaneId lane) {
  if (const std::shared_ptr<Lane> found = find(lane)) found->abandon();
  ++version_;
  signals_.wake();
}

void LaneSet::finish(LaneId lane) {
  FANLOG_ASSERT(lane != kLiveLane);
  {
    const std::lock_guard lock(mutex_);
    if (auto removed = lanes_.extract(lane)) undeleted_.push_back(std::move(removed.mapped()));
    released_.erase(lane);
    finished_.insert(lane);
    if (finished_.size() > kFinishedLanesKept) {
      forgotten_ = std::max(forgotten_, finished_.extract(finished_.begin()).value());
    }
    // The note is stored under the lock, so that the thread that deletes the lane always finds the note and flushes it
    // first.
    notes_.store(kFinishedNote, encode_finished());
    ++version_;
  }
  signals_.wake();
}

bool LaneSet::is_finished(LaneId lane) const {
  const std::lock_guard lock(mutex_);
  return lane != kLiveLane && !lanes_.contains(lane) && (lane <= forgotten_ || finished_.contains(lane));
}

bool LaneSet::has_ended(LaneId lane) const {
  const std::lock_guard lock(mutex_);
  return finished_.contains(lane);
}

void LaneSet::fit_segments_to(uint64_t queue_bytes) {
  const uint64_t bytes =
      std::min(live_limits_.segment_bytes, std::max(kSmallestSegment, queue_bytes / kSegmentsPerQueue));
  segment_bytes_ = bytes;
  const std::lock_guard lock(mutex_);
  // Each side lane may always fill one segment, so they get smaller ones when there are many.
  const uint64_t side_bytes = std::min(bytes, std::max(kSmallestSegment, queue_bytes / 4 / (lanes_.size() + 1)));
  for (const auto& [id, lane] : lanes_) lane->set_segment_bytes(id == kLiveLane ? bytes : side_bytes);
}

std::shared_ptr<Lane> LaneSet::take_live() {
  const std::lock_guard lock(mutex_);
  const auto live = lanes_.extract(kLiveLane);
  released_.erase(kLiveLane);
  ++version_;
  return live ? live.mapped() : nullptr;
}

std::vector<std::shared_ptr<Lane>> LaneSet::take_finished() {
  const std::lock_guard lock(mutex_);
  return std::exchange(undeleted_, {});
}

std::vector<std::shared_ptr<Lane>> LaneSet::take_all() {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Lane>> all = std::exchange(undeleted_, {});
  // The live lane is deleted last. After a crash in between, it is still there and makes the node start over again.
  for (auto lane = lanes_.rbegin(); lane != lanes_.rend(); ++lane) all.push_back(lane->second);
  lanes_.clear();
  released_.clear();
  finished_.clear();
  forgotten_ = 0;
  ++version_;
  return all;
}

void LaneSet::forget_finished() {
  const std::lock_guard lock(mutex_);
  notes_.remove(kFinishedNote);
  // The links may have finished a lane of the new history since `take_all`.
  if (!finished_.empty()) notes_.store(kFinishedNote, encode_finished());
}

}  // namespace fanlog
