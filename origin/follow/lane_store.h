#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "origin/follow/store_editor.h"
#include "origin/follow/sync_count.h"
#include "relay/control/trouble.h"

namespace fanlog {

// A store in the origin's folder that commits, aborts and recovers with the live lane. It belongs to the capture
// thread, and touches no file until it is opened.
class LaneStore {
 public:
  // `contents` names what it holds, for messages.
  LaneStore(std::filesystem::path folder, std::string contents, Troubles& troubles);

  const std::filesystem::path& folder() const { return folder_; }
  bool exists() const;
  bool is_open() const { return editor_.has_value(); }
  // Opens the store that exists, as of the frames before `next_frame`. Throws an Error if it cannot be that.
  void recover(FrameNumber next_frame);
  // Opens an empty one. A failure ends the process.
  void create();
  // Closes it, and deletes its files.
  void remove();
  // Ends the waits for room on the disk.
  void set_stop(std::stop_token stop);

  // It must be open for these two. Whoever else holds the store must let it go before this object ends.
  const std::shared_ptr<Store>& store() const { return store_; }
  LaneStoreEditor& editor() { return *editor_; }

  // These do nothing while it is closed. See LaneStoreEditor.
  void commit(FrameNumber frame);
  void abort();
  void sync_commits();
  void forget_before(FrameNumber frame);

 private:
  void open(FrameNumber next_frame);
  bool await_room();

  const std::filesystem::path folder_;
  const std::string contents_;
  Troubles& troubles_;
  // The store's own thread reads these too.
  std::mutex stop_mutex_;
  std::optional<std::stop_token> stop_;
  std::atomic<bool> lacks_room_ = false;

  SyncCount sync_count_{std::filesystem::path(folder_).replace_extension("syncs")};
  // These come last, as the store may call `await_room` until it is closed.
  std::shared_ptr<Store> store_;
  std::optional<LaneStoreEditor> editor_;
};

// The queue comes first, so whoever fills a store from the source calls this from time to time. It throws an Error if
// the disk of `folder` is nearly full.
void require_room_for_index(const std::filesystem::path& folder);

}  // namespace fanlog
