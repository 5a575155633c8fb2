#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>

#include "origin/cascade/cascade_view.h"
#include "origin/follow/follow_view.h"
#include "origin/stream/scheme_history.h"
#include "origin/stream/stream_scheme.h"

namespace fanlog {

// What any thread may know of the live lane while the capture thread writes it.
class LiveView {
 public:
  LiveView(std::filesystem::path history_file, ChangeText change_text)
      : history_(std::move(history_file), std::move(change_text)) {}

  // The scheme after the lane's last commit. The pointer changes whenever the scheme may have.
  std::shared_ptr<const StreamScheme> committed_scheme() const {
    const std::lock_guard lock(mutex_);
    return committed_;
  }
  // Counts the events after which a sink may lack the receipts that the stream has given so far.
  uint64_t fresh_starts() const { return fresh_starts_; }
  const SchemeHistory& history() const { return history_; }
  const FollowView& follow() const { return follow_; }
  const CascadeView& cascades() const { return cascades_; }

 private:
  friend class LiveWriter;

  void set_committed_scheme(std::shared_ptr<const StreamScheme> scheme) {
    const std::lock_guard lock(mutex_);
    committed_ = std::move(scheme);
  }

  SchemeHistory history_;
  FollowView follow_;
  CascadeView cascades_;
  std::atomic<uint64_t> fresh_starts_ = 0;
  mutable std::mutex mutex_;
  std::shared_ptr<const StreamScheme> committed_;
};

}  // namespace fanlog
