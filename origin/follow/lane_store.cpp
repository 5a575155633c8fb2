#include "origin/follow/lane_store.h"

#include <algorithm>

#include "support/log.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

// A disk is nearly full when less than this is free, or a tenth of a small one.
constexpr uint64_t kSpaceLeftToQueue = uint64_t{256} << 20U;

}  // namespace

LaneStore::LaneStore(std::filesystem::path folder, std::string contents, Troubles& troubles)
    : folder_(std::move(folder)), contents_(std::move(contents)), troubles_(troubles) {}

bool LaneStore::exists() const { return Store::exists(runtime().disk(), folder_); }

void LaneStore::open(FrameNumber next_frame) {
  store_ = std::make_shared<Store>(runtime().disk(), folder_, [this] { return await_room(); });
  editor_.emplace(store_, next_frame);
}

void LaneStore::recover(FrameNumber next_frame) {
  open(next_frame);
  if (editor_->syncs() < sync_count_.read()) throw Error("they are older than the queue");
}

// A new store has nothing to roll back.
void LaneStore::create() {
  log::or_die([&] {
    open(0);
    editor_->count_syncs_from(sync_count_.read());
  });
}

void LaneStore::remove() {
  editor_.reset();
  store_.reset();
  Store::remove(runtime().disk(), folder_);
}

void LaneStore::set_stop(std::stop_token stop) {
  const std::lock_guard lock(stop_mutex_);
  stop_ = std::move(stop);
}

bool LaneStore::await_room() {
  std::unique_lock lock(stop_mutex_);
  const std::optional<std::stop_token> stop = stop_;
  lock.unlock();
  // Nothing could end a wait while the node starts.
  if (!stop) return false;
  troubles_.raise({Activity::Queue, folder_.filename(), Severity::Error, "the disk has no room for " + contents_,
                   fmt::format("Free space in {}", folder_.parent_path().string())});
  lacks_room_ = true;
  return rest(*stop, std::chrono::milliseconds(250));
}

void LaneStore::commit(FrameNumber frame) {
  if (editor_) editor_->commit(frame);
}

void LaneStore::abort() {
  if (editor_) log::or_die([&] { editor_->abort(); });
}

void LaneStore::sync_commits() {
  if (editor_ && editor_->sync_commits()) sync_count_.write(editor_->syncs());
}

void LaneStore::forget_before(FrameNumber frame) {
  if (!editor_) return;
  editor_->forget_before(frame);
  if (lacks_room_.exchange(false)) troubles_.cure(Activity::Queue, folder_.filename().native());
}

void require_room_for_index(const std::filesystem::path& folder) {
  const std::optional<DiskSpace> space = runtime().disk().space(folder);
  if (!space || space->free >= std::min(kSpaceLeftToQueue, space->capacity / 10)) return;
  throw Error(Remedy("Free space in {}", folder.string()), "the origin's disk has no room for its rows");
}

}  // namespace fanlog
