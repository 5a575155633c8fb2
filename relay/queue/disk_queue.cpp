#include "relay/queue/disk_queue.h"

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

// Notes only save work, so a node can do without a damaged one.
std::string read_note(FileSystem& disk, const FileSystem::Path& path) {
  const std::optional<std::string> bytes = disk.read_file(path);
  if (!bytes) return {};
  const std::optional<std::string> note = unwrap_note(*bytes);
  if (!note) log::warning("{} is damaged; it is made again from what the links say", path.native());
  return note.value_or("");
}

}  // namespace

class DiskQueue::Reader final : public LaneReader {
 public:
  Reader(const DiskQueue& queue, LaneId id, FrameNumber from) : queue_(queue), id_(id), cursor_{.number = from} {}

  std::optional<Frame> next() override {
    const std::shared_ptr<Lane> lane = queue_.find(id_);
    if (!lane && queue_.is_finished(id_)) throw FrameLost("lane {} is no longer in {}", id_, queue_.folder_.native());
    if (!lane) return std::nullopt;
    if (lane != lane_.lock()) {
      lane_ = lane;
      cursor_.segment.reset();
    }
    return lane->read(cursor_);
  }

 private:
  const DiskQueue& queue_;
  const LaneId id_;
  // The lane that the cursor's offset is good for: `start_over` replaces it.
  std::weak_ptr<Lane> lane_;
  Lane::Cursor cursor_;
};

DiskQueue::DiskQueue(FileSystem& disk, FileSystem::Path folder, Options options)
    : disk_(disk), folder_(std::move(folder)), options_(std::move(options)), segment_bytes_(options_.segment_bytes) {
  disk_.make_folder(folder_);
  load_finished();
  try {
    open_lanes();
  } catch (const FrameLost& damage) {
    throw FrameLost(
        "{}, and an origin cannot make it again. Check the disk, then delete {} and start the node again; it recovers "
        "the stream from its children",
        damage.what(), folder_.native());
  }
}

void DiskQueue::open_lanes() {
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

// An origin drops a damaged side lane, which makes its children give the lane up.
std::shared_ptr<Lane> DiskQueue::recover(LaneId lane) const {
  try {
    return open_lane(lane);
  } catch (const FrameLost& damage) {
    if (lane == kLiveLane) throw;
    log::error("{}; the lane is given up. Check the disk", damage.what());
    return nullptr;
  }
}

void DiskQueue::load_finished() {
  const std::string note = read_note(disk_, folder_ / kFinishedNote);
  ByteReader reader(note);
  if (!reader.done()) forgotten_ = LaneId(reader.varint());
  while (!reader.done()) finished_.emplace(reader.varint());
}

std::string DiskQueue::encode_finished() const {
  std::string note;
  put_varint(note, forgotten_);
  for (const LaneId lane : finished_) put_varint(note, lane);
  return note;
}

// Only the live lane is on the latency path, and there may be any number of the others.
std::shared_ptr<Lane> DiskQueue::open_lane(LaneId lane) const {
  const OnDamage on_damage = options_.is_origin ? OnDamage::Throw : OnDamage::Cut;
  if (lane != kLiveLane) {
    return std::make_shared<Lane>(disk_, folder_ / std::to_string(lane), Lane::Limits{segment_bytes_, 0, 0}, on_damage);
  }
  const Lane::Limits limits{segment_bytes_, options_.cache_bytes, options_.zeros_ahead};
  return std::make_shared<Lane>(disk_, folder_ / kLiveFolder, limits, on_damage);
}

std::shared_ptr<Lane> DiskQueue::find(LaneId lane) const {
  const std::lock_guard lock(mutex_);
  const auto found = lanes_.find(lane);
  return found == lanes_.end() ? nullptr : found->second;
}

std::vector<LaneId> DiskQueue::side_lanes() const {
  const std::lock_guard lock(mutex_);
  std::vector<LaneId> ids;
  for (auto lane = lanes_.upper_bound(kLiveLane); lane != lanes_.end(); ++lane) ids.push_back(lane->first);
  return ids;
}

std::optional<LaneSummary> DiskQueue::summary(LaneId lane) const {
  const std::shared_ptr<Lane> found = find(lane);
  return found ? found->summary() : std::nullopt;
}

std::optional<LaneState> DiskQueue::state(LaneId lane) const { return summary(lane); }

std::optional<Frame> DiskQueue::newest(LaneId lane) const {
  const std::shared_ptr<Lane> found = find(lane);
  return found ? found->newest() : std::nullopt;
}

std::unique_ptr<LaneReader> DiskQueue::read(LaneId lane, FrameNumber from) {
  return std::make_unique<Reader>(*this, lane, from);
}

// A lane has one writer, and is listed only once it holds a frame.
bool DiskQueue::add(const Frame& frame) {
  const LaneId id = frame.header().lane;
  std::shared_ptr<Lane> lane = find(id);
  const bool is_new = !lane;
  if (is_new) lane = open_lane(id);
  if (!lane->append(frame)) return false;
  if (is_new) {
    const std::lock_guard lock(mutex_);
    lanes_[id] = lane;
    ++lanes_version_;
  }
  (id == kLiveLane ? options_.wants_sync_live : options_.wants_tidy)();
  wake();
  return true;
}

void DiskQueue::append(const Frame& frame) {
  const FrameHeader& header = frame.header();
  {
    const std::lock_guard lock(mutex_);
    if (finished_.contains(header.lane)) throw Error("lane {} of {} has ended", header.lane, folder_.native());
  }
  if (!add(frame)) {
    throw Error("frame {} does not follow the newest of lane {} in {}", header.number, header.lane, folder_.native());
  }
}

DiskQueue::Receipt DiskQueue::receive(const Frame& frame, uint64_t generation) {
  const std::lock_guard receiving(intake_mutex_);
  if (intake().generation != generation) return Receipt::Outdated;
  return add(frame) ? Receipt::Taken : Receipt::DoesNotFollow;
}

void DiskQueue::mend(const std::vector<Frame>& frames, uint64_t generation) {
  const std::lock_guard receiving(intake_mutex_);
  const std::shared_ptr<Lane> live = find(kLiveLane);
  if (live && intake().generation == generation) live->mend(frames);
}

void DiskQueue::sync(LaneId lane) {
  const std::shared_ptr<Lane> found = find(lane);
  if (!found) return;
  const std::optional<LaneSummary> before = found->summary();
  try {
    if (!found->sync()) return;
  } catch (const Error& failure) {
    fail(failure.what());
    throw;
  }
  if (before && before->synced == before->first) ++lanes_version_;
  options_.wants_links();
}

void DiskQueue::release(LaneId lane, FrameNumber frame) {
  if (is_finished(lane)) return;
  const std::lock_guard lock(mutex_);
  released_[lane] = frame;
}

FrameNumber DiskQueue::released(LaneId lane) const {
  const std::lock_guard lock(mutex_);
  const auto found = released_.find(lane);
  return found == released_.end() ? FrameNumber() : found->second;
}

DiskQueue::Intake DiskQueue::intake() const {
  const std::lock_guard lock(mutex_);
  return intake_;
}

void DiskQueue::start_at(std::optional<FrameNumber> frame, Epoch epoch) {
  {
    const std::scoped_lock lock(intake_mutex_, mutex_);
    if (lanes_.contains(kLiveLane) || (intake_.told && intake_.start == frame && intake_.epoch == epoch)) return;
    intake_ = {intake_.generation + 1, true, frame, epoch};
    gap_.clear();
  }
  options_.wants_links();
}

void DiskQueue::fetch_again(FrameNumber from) {
  const std::scoped_lock alone(intake_mutex_, tidy_mutex_);
  const std::shared_ptr<Lane> live = find(kLiveLane);
  {
    const std::lock_guard lock(mutex_);
    intake_ = {intake_.generation + 1, true, from, live ? live->summary().value().epoch : intake_.epoch};
    lanes_.erase(kLiveLane);
    released_.erase(kLiveLane);
    trims_.erase(kLiveLane);
    gap_.clear();
    ++lanes_version_;
  }
  if (live) live->destroy();
  options_.wants_links();
  wake();
}

std::optional<FrameNumber> DiskQueue::oldest_offered() const {
  const std::lock_guard lock(mutex_);
  return oldest_offered_;
}

void DiskQueue::set_oldest_offered(std::optional<FrameNumber> frame) {
  const std::lock_guard lock(mutex_);
  oldest_offered_ = frame;
}

std::string DiskQueue::gap() const {
  const std::lock_guard lock(mutex_);
  return gap_;
}

void DiskQueue::set_gap(const std::string& gap, uint64_t generation) {
  {
    const std::lock_guard lock(mutex_);
    if (generation != intake_.generation || gap == gap_) return;
    gap_ = gap;
  }
  wake();
}

void DiskQueue::start_over() {
  const std::scoped_lock alone(intake_mutex_, tidy_mutex_);
  std::unique_lock lock(mutex_);
  std::vector<std::shared_ptr<Lane>> doomed = std::exchange(doomed_, {});
  // The live lane goes last: while it is there, a restart finds the reason to start over again.
  for (auto lane = lanes_.rbegin(); lane != lanes_.rend(); ++lane) doomed.push_back(lane->second);
  lanes_.clear();
  released_.clear();
  trims_.clear();
  finished_.clear();
  forgotten_ = 0;
  notes_.erase(kFinishedNote);
  gap_.clear();
  intake_ = {intake_.generation + 1, true, std::nullopt};
  ++lanes_version_;
  lock.unlock();

  disk_.remove(folder_ / kFinishedNote);
  for (const std::shared_ptr<Lane>& lane : doomed) lane->destroy();
  options_.wants_links();
  wake();
}

void DiskQueue::abandon(LaneId lane) {
  if (const std::shared_ptr<Lane> found = find(lane)) found->abandon();
  ++lanes_version_;
  wake();
}

void DiskQueue::trim(LaneId lane, FrameNumber frame, bool urgent) {
  {
    const std::lock_guard lock(mutex_);
    const auto found = lanes_.find(lane);
    if (found == lanes_.end() || found->second->bytes_before(frame) == 0) return;
    trims_[lane] = {frame, urgent};
  }
  options_.wants_tidy();
}

void DiskQueue::finish(LaneId lane) {
  FANLOG_ASSERT(lane != kLiveLane);
  {
    const std::lock_guard lock(mutex_);
    if (auto removed = lanes_.extract(lane)) doomed_.push_back(std::move(removed.mapped()));
    released_.erase(lane);
    finished_.insert(lane);
    if (finished_.size() > kFinishedLanesKept) {
      forgotten_ = std::max(forgotten_, finished_.extract(finished_.begin()).value());
    }
    notes_[kFinishedNote] = encode_finished();
    ++lanes_version_;
  }
  options_.wants_tidy();
  wake();
}

bool DiskQueue::is_finished(LaneId lane) const {
  const std::lock_guard lock(mutex_);
  return lane != kLiveLane && !lanes_.contains(lane) && (lane <= forgotten_ || finished_.contains(lane));
}

std::string DiskQueue::load_note(const std::string& name) const { return read_note(disk_, folder_ / name); }

void DiskQueue::store_note(const std::string& name, std::string note) {
  {
    const std::lock_guard lock(mutex_);
    notes_[name] = std::move(note);
  }
  options_.wants_tidy();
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
    sweep();
  } catch (const std::exception& failure) {
    fail(failure.what());
  }
}

void DiskQueue::sweep() {
  std::unique_lock lock(mutex_);
  const auto notes = std::exchange(notes_, {});
  const auto doomed = std::exchange(doomed_, {});
  const auto trims = std::exchange(trims_, {});
  const FileSystem::Path archive = archive_;
  lock.unlock();
  if (const std::shared_ptr<Lane> live = find(kLiveLane)) {
    live->check_tail();
    live->use_archive(archive);
  }
  // A lane is noted as finished before it goes, or a crash between the two would have it fetched again.
  write_notes(notes);
  for (const std::shared_ptr<Lane>& lane : doomed) lane->destroy();
  for (const auto& [id, trim] : trims) {
    if (const std::shared_ptr<Lane> lane = find(id)) lane->trim(trim.before, trim.urgent);
  }
  if (doomed.empty() && trims.empty()) return;
  options_.wants_links();
  wake();
}

// A full disk must not keep the node from deleting, so a note that cannot be written waits for the next time.
void DiskQueue::write_notes(const std::map<std::string, std::string>& notes) {
  for (const auto& [name, note] : notes) {
    try {
      disk_.replace_file(folder_ / name, wrap_note(note));
    } catch (const Error& failure) {
      log::debug("{}", failure.what());
      const std::lock_guard lock(mutex_);
      notes_.try_emplace(name, note);
    }
  }
}

void DiskQueue::fail(const std::string& failure) {
  {
    const std::lock_guard lock(mutex_);
    if (failure_.empty()) failure_ = failure;
  }
  options_.wants_links();
}

void DiskQueue::throw_if_failed() const {
  const std::lock_guard lock(mutex_);
  if (!failure_.empty()) throw Error("{}. Free or mend the disk, then start the node again", failure_);
}

uint64_t DiskQueue::activity() const {
  const std::lock_guard lock(mutex_);
  return activity_;
}

void DiskQueue::await_activity(uint64_t seen, std::chrono::milliseconds patience) const {
  std::unique_lock lock(mutex_);
  activity_changed_.wait_for(lock, patience, [&] { return activity_ != seen; });
}

void DiskQueue::wake() {
  {
    const std::lock_guard lock(mutex_);
    ++activity_;
  }
  activity_changed_.notify_all();
}

}  // namespace fanlog
