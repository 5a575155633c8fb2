#include "relay/queue/trimmer.h"

#include <utility>

namespace fanlog {

Trimmer::Trimmer(LaneSet& lanes, NoteStore& notes, std::function<void()> wants_sweep)
    : lanes_(lanes), notes_(notes), wants_sweep_(std::move(wants_sweep)) {}

void Trimmer::trim(LaneId lane, FrameNumber frame, bool urgent) {
  const std::shared_ptr<Lane> found = lanes_.find(lane);
  if (!found || found->bytes_before(frame) == 0) return;
  {
    const std::lock_guard lock(mutex_);
    requests_[lane] = {found, frame, urgent};
  }
  wants_sweep_();
}

void Trimmer::set_archive(const FileSystem::Path& archive) {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(archive_, archive) == archive) return;
  }
  if (const std::shared_ptr<Lane> live = lanes_.find(kLiveLane)) live->use_archive(archive);
}

bool Trimmer::sweep() {
  const std::vector<std::shared_ptr<Lane>> finished = lanes_.take_finished();
  std::unique_lock lock(mutex_);
  const auto requests = std::exchange(requests_, {});
  const FileSystem::Path archive = archive_;
  lock.unlock();
  if (const std::shared_ptr<Lane> live = lanes_.find(kLiveLane)) {
    live->check_tail();
    live->use_archive(archive);
  }
  // A lane is noted as finished before it goes, or a crash between the two would have it fetched again.
  notes_.flush();
  for (const std::shared_ptr<Lane>& lane : finished) lane->destroy();
  for (const auto& [id, request] : requests) {
    const std::shared_ptr<Lane> lane = lanes_.find(id);
    if (lane && lane == request.lane.lock()) lane->trim(request.before, request.urgent);
  }
  return !finished.empty() || !requests.empty();
}

}  // namespace fanlog
