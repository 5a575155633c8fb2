#pragma once

#include <functional>
#include <limits>
#include <map>
#include <random>
#include <set>

#include "support/runtime/clock.h"
#include "support/runtime/file_system.h"

namespace fanlog::test {

// Thrown where a process dies. It is no std::exception, so nothing in a node handles it.
struct Crash {};

// A disk in memory, with a cache in front of it that a power cut empties. For one thread.
class MemoryDisk final : public FileSystem {
 public:
  // A file or a folder.
  struct Contents {
    using Entries = std::map<std::string, std::shared_ptr<Contents>>;

    bool is_folder = false;
    // A rename has taken its name, which therefore goes only together with that rename.
    bool is_replaced = false;
    // What reads see, what the medium holds, and the pages that a sync would write.
    std::string now;
    std::string stored;
    std::set<size_t> dirty;
    int64_t written_at = 0;
    Entries entries;
    Entries stored_entries;
  };

  std::unique_ptr<File> open(const Path& path) override;
  std::unique_ptr<File> create(const Path& path) override;
  void rename(const Path& from, const Path& to) override;
  void remove(const Path& path) override;
  void make_folder(const Path& path) override;
  std::vector<FolderEntry> list(const Path& folder) override;
  void sync_folder(const Path& folder) override;
  std::optional<DiskSpace> space(const Path& folder) override;

  // Stores some dirty pages, as the kernel does when it likes.
  void write_back(std::mt19937& random);
  // Keeps, loses or tears each unsynced page and name on its own. No file may be open.
  void lose_power(std::mt19937& random);
  // Takes a file or folder from the medium itself, if it is there.
  void destroy(const Path& path);

  // `bring_back` makes the disk what it was at `set_aside`, whatever was done to it in between. No file may be open
  // then.
  void set_aside();
  void bring_back();

  // Throws if there is no such file.
  Contents& contents(const Path& path);
  std::vector<Path> files() const;
  uint64_t used_bytes() const;

  // The pages of a failed sync stay in the cache as if they were stored, and no later sync stores them.
  bool syncs_fail = false;
  // A write past it is cut short, and throws.
  uint64_t capacity = std::numeric_limits<uint64_t>::max();
  // The process crashes instead of making the change that brings this to 0.
  uint64_t changes_until_crash = std::numeric_limits<uint64_t>::max();
  std::function<void()> crash = [] { throw Crash(); };
  // Called in a file's sync, as another thread might be. What it writes is not synced.
  std::function<void()> during_sync;
  // The files and folders whose syncs do nothing.
  std::function<bool(const Path&)> skips_sync = [](const Path&) { return false; };
  // Stamps files that are written, if it is set.
  const Clock* clock = nullptr;
  uint64_t bytes_read = 0;

 private:
  class Handle;

  // Null if there is none.
  std::shared_ptr<Contents> find(const Path& path) const;
  Contents& folder_at(const Path& path) const;
  void count_change();

  std::shared_ptr<Contents> root_ = std::make_shared<Contents>(Contents{.is_folder = true});
  std::shared_ptr<Contents> root_aside_;
};

}  // namespace fanlog::test
