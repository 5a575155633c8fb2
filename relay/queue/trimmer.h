#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "relay/queue/lane_set.h"

namespace fanlog {

// Deletes and archives what a queue no longer needs. That is slow, so the link thread only leaves requests here, and
// `sweep` carries them out on another thread. Safe to call from any thread.
class Trimmer {
 public:
  // `wants_sweep` must not block. It asks the owner to call `sweep` soon.
  Trimmer(LaneSet& lanes, NoteStore& notes, std::function<void()> wants_sweep);

  // Has the lane's segments before `frame` deleted or archived. See `Lane::trim`.
  void trim(LaneId lane, FrameNumber frame, bool urgent = false);
  // Where the live lane's segments go instead of being deleted. An empty path has them deleted.
  void set_archive(const FileSystem::Path& archive);
  // Asks for a sweep even with nothing to delete, as each also checks that the live lane's files are still there.
  void ask_for_sweep() const { wants_sweep_(); }

  // Flushes the notes, deletes finished lanes and trims the others. Says whether it had anything to delete. Only one
  // call may run at a time.
  bool sweep();

 private:
  struct Request {
    // The lane that the request was made for. If the queue starts over, a new lane has the same id, and must not be
    // trimmed by this request.
    std::weak_ptr<Lane> lane;
    FrameNumber before = 0;
    bool urgent = false;
  };

  LaneSet& lanes_;
  NoteStore& notes_;
  const std::function<void()> wants_sweep_;

  std::mutex mutex_;
  std::map<LaneId, Request> requests_;
  FileSystem::Path archive_;
};

}  // namespace fanlog
