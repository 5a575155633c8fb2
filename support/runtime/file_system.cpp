#include "support/runtime/file_system.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "support/crypto.h"
#include "support/error.h"
#include "support/runtime/disk_full.h"
#include "support/text/units.h"

namespace fanlog {
namespace {

using Path = FileSystem::Path;

[[noreturn]] void fail(std::string_view verb, const Path& path) {
  throw_errno(fmt::format("cannot {} {}", verb, path.native()));
}

// For a call that takes space on the disk, and leaves the earlier contents alone if there is none.
[[noreturn]] void fail_to_grow(std::string_view verb, const Path& path) {
  const int code = errno;
  if (code != ENOSPC && code != EDQUOT) fail(verb, path);
  throw DiskFull("cannot {} {}: {}", verb, path.native(), std::generic_category().message(code));
}

void check(const std::error_code& failure, std::string_view verb, const Path& path) {
  if (failure) throw Error("cannot {} {}: {}", verb, path.native(), failure.message());
}

template <typename Call>
auto uninterrupted(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

int open_descriptor(const Path& path, int flags) {
  return uninterrupted([&] { return ::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR); });
}

class PosixFile final : public File {
 public:
  PosixFile(int descriptor, Path path) : descriptor_(descriptor), path_(std::move(path)) {}
  PosixFile(const PosixFile&) = delete;
  PosixFile& operator=(const PosixFile&) = delete;
  ~PosixFile() override { ::close(descriptor_); }

  uint64_t size() const override {
    struct stat status {};
    if (::fstat(descriptor_, &status) != 0) fail("measure", path_);
    return static_cast<uint64_t>(status.st_size);
  }

  std::string read(uint64_t offset, size_t count) const override {
    std::string bytes(count, '\0');
    size_t done = 0;
    while (done < count) {
      const ssize_t got = uninterrupted(
          [&] { return ::pread(descriptor_, bytes.data() + done, count - done, static_cast<off_t>(offset + done)); });
      if (got < 0) fail("read", path_);
      if (got == 0) break;
      done += static_cast<size_t>(got);
    }
    bytes.resize(done);
    return bytes;
  }

  void write(uint64_t offset, std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t put =
          uninterrupted([&] { return ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)); });
      if (put < 0) fail_to_grow("write", path_);
      bytes.remove_prefix(static_cast<size_t>(put));
      offset += static_cast<uint64_t>(put);
    }
  }

  void truncate(uint64_t size) override {
    if (uninterrupted([&] { return ::ftruncate(descriptor_, static_cast<off_t>(size)); }) != 0) fail("cut", path_);
  }

  void sync() override {
    if (uninterrupted([&] { return ::fdatasync(descriptor_); }) != 0) fail("sync", path_);
  }

  void sync_with_metadata() {
    if (uninterrupted([&] { return ::fsync(descriptor_); }) != 0) fail("sync", path_);
  }

  bool try_lock() override {
    if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) fail("lock", path_);
    return false;
  }

  void set_permissions(std::filesystem::perms permissions) override {
    if (::fchmod(descriptor_, static_cast<mode_t>(permissions)) != 0) fail("set the permissions of", path_);
  }

 private:
  int descriptor_;
  Path path_;
};

class PosixFileSystem final : public FileSystem {
 public:
  std::unique_ptr<File> open(const Path& path) override {
    int descriptor = open_descriptor(path, O_RDWR);
    // A file that someone else put here may be only readable.
    if (descriptor < 0 && errno == EACCES) descriptor = open_descriptor(path, O_RDONLY);
    if (descriptor >= 0) return std::make_unique<PosixFile>(descriptor, path);
    if (errno != ENOENT) fail("open", path);
    return nullptr;
  }

  std::unique_ptr<File> create(const Path& path) override {
    const int descriptor = open_descriptor(path, O_RDWR | O_CREAT | O_TRUNC);
    if (descriptor < 0) fail_to_grow("create", path);
    return std::make_unique<PosixFile>(descriptor, path);
  }

  void rename(const Path& from, const Path& to) override {
    if (::rename(from.c_str(), to.c_str()) != 0) fail("rename", from);
  }

  void remove(const Path& path) override {
    std::error_code failure;
    std::filesystem::remove_all(path, failure);
    check(failure, "delete", path);
  }

  void make_folder(const Path& path) override {
    if (::access(path.c_str(), F_OK) == 0) return;
    const Path parent = path.has_parent_path() ? path.parent_path() : Path(".");
    make_folder(parent);
    if (::mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail_to_grow("create", path);
    sync_folder(parent);
  }

  std::vector<FolderEntry> list(const Path& folder) override {
    std::error_code failure;
    std::vector<FolderEntry> entries;
    for (const auto& entry : std::filesystem::directory_iterator(folder, failure)) {
      struct stat status {};
      if (::stat(entry.path().c_str(), &status) != 0 && errno != ENOENT) fail("measure", entry.path());
      const uint64_t size = S_ISREG(status.st_mode) ? static_cast<uint64_t>(status.st_size) : 0;
      entries.push_back({entry.path().filename(), size, int64_t{status.st_mtim.tv_sec} * 1'000'000});
    }
    check(failure, "list", folder);
    return entries;
  }

  void sync_folder(const Path& folder) override {
    const int descriptor = open_descriptor(folder, O_RDONLY | O_DIRECTORY);
    if (descriptor < 0) fail("open", folder);
    PosixFile(descriptor, folder).sync_with_metadata();
  }

  std::optional<DiskSpace> space(const Path& folder) override {
    struct statvfs status {};
    if (::statvfs(folder.c_str(), &status) != 0 || status.f_blocks == 0) return std::nullopt;
    return DiskSpace{uint64_t{status.f_blocks} * status.f_frsize, uint64_t{status.f_bavail} * status.f_frsize};
  }
};

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using StdioFile = std::unique_ptr<std::FILE, CloseFile>;

std::string last_failure() { return std::generic_category().message(errno); }

}  // namespace

std::optional<std::string> FileSystem::read_file(const Path& path) {
  const std::unique_ptr<File> file = open(path);
  if (!file) return std::nullopt;
  return file->read(0, file->size());
}

void FileSystem::replace_file(const Path& path, std::string_view bytes,
                              std::optional<std::filesystem::perms> shared_as) {
  // A file with a single writer always uses the same temporary name, so that crashes do not leave a pile of temporary
  // files.
  const Path draft = shared_as ? fmt::format("{}.{:016x}", path.native(), random_id()) : path.native() + ".draft";
  const std::unique_ptr<File> file = create(draft);
  try {
    if (shared_as) file->set_permissions(*shared_as);
    file->write(0, bytes);
    file->sync();
    rename(draft, path);
  } catch (const DiskFull&) {
    remove(draft);
    throw;
  } catch (const Error&) {
    if (shared_as) remove(draft);
    throw;
  }
  sync_folder(path.has_parent_path() ? path.parent_path() : Path("."));
}

FileSystem& real_file_system() {
  static PosixFileSystem disk;
  return disk;
}

std::optional<std::string> read_small_file(const std::filesystem::path& path, size_t limit) {
  const StdioFile file(std::fopen(path.c_str(), "rbe"));
  if (!file && errno == ENOENT) return std::nullopt;
  if (!file) throw UsageError("cannot read {}: {}", path.string(), last_failure());
  std::string bytes;
  std::array<char, 4096> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    if (bytes.size() + count > limit) {
      throw UsageError("{} is larger than the limit of {}. Is it the right file?", path.string(), format_size(limit));
    }
    bytes.append(block.data(), count);
  }
  if (std::ferror(file.get()) != 0) throw UsageError("cannot read {}: {}", path.string(), last_failure());
  return bytes;
}

bool create_small_file(const std::filesystem::path& path, std::string_view bytes, std::filesystem::perms mode) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, static_cast<mode_t>(mode));
  if (descriptor < 0 && errno == EEXIST) return false;
  if (descriptor < 0) throw_errno("cannot create " + path.string());
  const StdioFile file(::fdopen(descriptor, "wb"));
  if (file && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() && std::fflush(file.get()) == 0 &&
      ::fsync(descriptor) == 0) {
    real_file_system().sync_folder(path.has_parent_path() ? path.parent_path() : ".");
    return true;
  }
  const std::string reason = last_failure();
  ::unlink(path.c_str());
  throw Error("cannot write {}: {}", path.string(), reason);
}

}  // namespace fanlog
