#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "support/runtime/file_system.h"

// The ordered keys and values on the origin's disk in which `follow` looks rows up.
namespace fanlog {

struct StoreEntry {
  std::string key;
  std::string value;
};

// The keys from `first` on that are below `end`.
struct KeyRange {
  std::string first;
  std::string end;
};

// A key's value, or nothing if it has none.
using StoredValue = std::optional<std::string_view>;

// Keys with their new values. Capture makes several of these a row, so their memory is taken and given back in bulk.
class StoreChanges {
 public:
  using Entries = std::pmr::map<std::string_view, StoredValue>;

  const Entries& entries() const { return entries_; }
  // It copies both.
  void set(std::string_view key, StoredValue value);
  void clear();

 private:
  std::string_view keep(std::string_view bytes);

  std::pmr::monotonic_buffer_resource memory_;
  Entries entries_{&memory_};
};

class StoreReader {
 public:
  virtual ~StoreReader() = default;

  // Returns false if there is no such key.
  virtual bool get(std::string_view key, std::string& value) = 0;
  // Gives a bounded number of the first entries of `range`, and takes them out of it. It gives none only at its end.
  virtual std::vector<StoreEntry> take(KeyRange& range) = 0;
};

// Any thread may use it, and its memory is bounded. After a failure of the disk, what it holds may no longer fit the
// queue, so a call that fails ends the process. If the files are damaged, the next start finds no store.
class Store final : public StoreReader, public std::enable_shared_from_this<Store> {
 public:
  enum class Sync : uint8_t { No, Yes };

  // Makes an empty store if `folder` has none, and throws an Error if it cannot read the one that is there. A write to
  // a full disk calls `await_room`, which pauses, and is tried again as long as that returns true.
  Store(FileSystem& disk, std::filesystem::path folder, std::function<bool()> await_room);
  ~Store() override;

  static bool exists(FileSystem& disk, const std::filesystem::path& folder);
  static void remove(FileSystem& disk, const std::filesystem::path& folder);

  bool get(std::string_view key, std::string& value) override;
  std::vector<StoreEntry> take(KeyRange& range) override;
  // A crash keeps all of the changes or none, and never keeps them without all earlier ones.
  void write(const StoreChanges& changes, Sync sync);
  // Erases the range bit by bit, and gives its space back. Returns false if a stop came first.
  bool erase(KeyRange range, const std::stop_token& stop);
  // Later writes do not show in it. The store must be held by a shared pointer.
  std::unique_ptr<StoreReader> snapshot();

 private:
  struct Database;
  class Frozen;

  std::unique_ptr<Database> database_;
};

}  // namespace fanlog
