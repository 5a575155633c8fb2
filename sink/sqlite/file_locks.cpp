#include "sink/sqlite/file_locks.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "scheme/value.h"

namespace fanlog::sqlite {
namespace {

// Closing any descriptor of a file drops all of the process's locks on it, so SQLite's own is borrowed.
std::optional<int> find_shm_descriptor(const std::string& database_path) {
  std::error_code failure;
  const std::string path = std::filesystem::weakly_canonical(database_path, failure).string() + "-shm";
  for (std::filesystem::directory_iterator entry("/proc/self/fd", failure), end; entry != end;
       entry.increment(failure)) {
    std::error_code closed;
    if (std::filesystem::read_symlink(entry->path(), closed) == path) {
      return value::parse_number<int>(entry->path().filename().string());
    }
  }
  return std::nullopt;
}

LockHolder describe_process(pid_t pid) {
  LockHolder holder{.pid = static_cast<uint32_t>(pid)};
  const std::string folder = fmt::format("/proc/{}", pid);
  std::ifstream name(folder + "/comm");
  std::getline(name, holder.application);
  struct stat status {};
  passwd user{};
  passwd* found = nullptr;
  std::array<char, 4096> texts{};
  if (::stat(folder.c_str(), &status) == 0) ::getpwuid_r(status.st_uid, &user, texts.data(), texts.size(), &found);
  if (found != nullptr) holder.role = found->pw_name;
  return holder;
}

}  // namespace

// Unlike F_GETLK, F_OFD_GETLK also finds this process's own locks, such as an audit's.
std::optional<ByteLock> find_byte_lock(const std::string& database_path, int byte) {
  const std::optional<int> descriptor = find_shm_descriptor(database_path);
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  lock.l_start = byte;
  lock.l_len = 1;
  if (!descriptor || ::fcntl(*descriptor, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return std::nullopt;
  return lock.l_pid > 0 ? ByteLock{describe_process(lock.l_pid)} : ByteLock{};
}

}  // namespace fanlog::sqlite
