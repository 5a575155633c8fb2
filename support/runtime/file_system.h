#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The disk, so that a simulator can supply its own. Every call throws an Error when the disk fails.
//
// What a power cut may leave: each sector written since the file's last `sync` has its old or its new bytes, on its
// own. Each name made, changed or removed since the folder's last `sync_folder` is as before or as after.
namespace fanlog {

// Safe to use from several threads.
class File {
 public:
  virtual ~File() = default;

  virtual uint64_t size() const = 0;
  // Shorter than `count` only at the end of the file.
  virtual std::string read(uint64_t offset, size_t count) const = 0;
  virtual void write(uint64_t offset, std::string_view bytes) = 0;
  virtual void truncate(uint64_t size) = 0;
  // After a failure, what was written before may be lost even if a later call succeeds.
  virtual void sync() = 0;
  // Whether this is now the only holder of the file's lock, which lasts until it is closed.
  virtual bool try_lock() = 0;
  // A disk that has no users ignores this.
  virtual void set_permissions(std::filesystem::perms /*permissions*/) {}
};

struct FolderEntry {
  std::string name;
  uint64_t size = 0;
  // Microseconds since 1970; 0 if it is not known.
  int64_t written_at = 0;
};

struct DiskSpace {
  uint64_t capacity = 0;
  uint64_t free = 0;
};

// What it makes is private to its user.
class FileSystem {
 public:
  using Path = std::filesystem::path;

  virtual ~FileSystem() = default;

  // Null if there is no such file.
  virtual std::unique_ptr<File> open(const Path& path) = 0;
  // An empty file, in place of any that is there.
  virtual std::unique_ptr<File> create(const Path& path) = 0;
  virtual void rename(const Path& from, const Path& to) = 0;
  // A file, or a folder with all that it holds. It need not exist.
  virtual void remove(const Path& path) = 0;

  // Makes the folder and those above it where they are missing. They survive a power cut.
  virtual void make_folder(const Path& path) = 0;
  // The entries come in no particular order.
  virtual std::vector<FolderEntry> list(const Path& folder) = 0;
  virtual void sync_folder(const Path& folder) = 0;
  // Returns the size and free space of the disk that holds the folder, or nothing if they are not known.
  virtual std::optional<DiskSpace> space(const Path& /*folder*/) { return std::nullopt; }

  // Nothing if there is no such file.
  std::optional<std::string> read_file(const Path& path);
  // A reader sees the old contents or the new. A power cut leaves one of them, and after the call the new.
  // With `shared_as`, the file gets those permissions, and other processes may be replacing it at the same time.
  void replace_file(const Path& path, std::string_view bytes, std::optional<std::filesystem::perms> shared_as = {});
};

FileSystem& real_file_system();

// The rest is for files that people name, such as the topology file and keys. They are read and written whole, and
// always on the real disk.
constexpr std::filesystem::perms kOwnerOnly{0600};
constexpr std::filesystem::perms kWorldReadable{0644};

// Nothing if the file is missing. It may be a pipe. Throws a UsageError if it cannot be read or is larger than `limit`.
std::optional<std::string> read_small_file(const std::filesystem::path& path, size_t limit);

// Writes and syncs the file, unless it exists, and says whether it did.
bool create_small_file(const std::filesystem::path& path, std::string_view bytes, std::filesystem::perms mode);

}  // namespace fanlog
