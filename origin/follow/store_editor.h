#pragma once

#include <deque>

#include "origin/follow/store.h"
#include "scheme/ids.h"
#include "support/runtime/threads.h"

namespace fanlog {

// Gathers changes of a store in memory, and shows them to its own reads. Only one thread may use it.
class StoreEditor : public StoreReader {
 public:
  explicit StoreEditor(std::shared_ptr<Store> store) : store_(std::move(store)) {}

  bool get(std::string_view key, std::string& value) override;
  std::vector<StoreEntry> take(KeyRange& range) override;
  // `former` is what the key has now. The caller nearly always knows that, which spares a read.
  virtual void put(std::string_view key, StoredValue value, StoredValue former);
  // Returns when the store has all changes, without a sync.
  void flush() { write(Store::Sync::No); }

 protected:
  Store& store() { return *store_; }
  void note(std::string_view key, StoredValue value);
  void write(Store::Sync sync);
  // It may `note` what has to go into the same write as the changes.
  virtual void complete_changes() {}

 private:
  void write_behind();
  void await_write();

  const std::shared_ptr<Store> store_;
  std::unique_ptr<StoreChanges> changes_ = std::make_unique<StoreChanges>();
  size_t bytes_ = 0;
  // A key that the store lacks. A new parent and its first child ask for the same one.
  std::string last_missing_;
  // When the changes are many, another thread writes them, and they are read here until it has.
  std::unique_ptr<StoreChanges> outgoing_ = std::make_unique<StoreChanges>();
  Task<bool> writing_;
};

// Keeps a store in step with the live lane, whose transactions can be aborted, or lost in a crash. Each commit is on
// the disk here before its frame goes into the queue, together with an undo log. So the store can only be ahead of the
// lane, and is then rolled back.
class LaneStoreEditor final : public StoreEditor {
 public:
  // Rolls back all that the frames before `next_frame` do not commit. Throws an Error if the store is of another
  // format, or if the lane lacks frames that it once had on its disk.
  LaneStoreEditor(std::shared_ptr<Store> store, FrameNumber next_frame);

  void put(std::string_view key, StoredValue value, StoredValue former) override;

  // Ends the open transaction, which is in the lane once `frame` is.
  void commit(FrameNumber frame);
  void abort();
  // Call this before any frame goes into the queue. Returns whether there was anything to sync.
  bool sync_commits();
  // How often that was so. A new store goes on from the count of the last, so that no older one can pass for it.
  uint64_t syncs() const { return syncs_; }
  void count_syncs_from(uint64_t syncs) { syncs_ = syncs; }
  // No crash can take the frames before `frame` back any more.
  void forget_before(FrameNumber frame);

 private:
  // The undo log is a numbered series of chunks. One that ends a transaction names the frame of its commit.
  struct Commit {
    FrameNumber frame;
    uint64_t end_chunk;
  };

  void add_chunk(std::optional<FrameNumber> committed_in, std::string_view records);
  void complete_changes() override;
  void roll_back_to(FrameNumber next_frame);

  // The store cannot be rolled back to before this frame.
  FrameNumber oldest_frame_ = 0;
  uint64_t first_chunk_ = 0;
  uint64_t next_chunk_ = 0;
  uint64_t syncs_ = 0;
  std::deque<Commit> commits_;

  // The undo records that are not in a chunk yet.
  std::string committed_records_;
  std::optional<FrameNumber> committed_in_;
  std::string open_records_;
  bool is_open_ = false;
  bool owes_sync_ = false;
};

}  // namespace fanlog
