#include "relay/node/folder_lock.h"

#include "support/runtime/runtime.h"

namespace fanlog {
namespace {

constexpr const char* kStandbyName = "standby";

}  // namespace

std::unique_ptr<File> try_lock_folder(const FileSystem::Path& folder) {
  std::unique_ptr<File> lock = runtime().disk().open(folder / "lock");
  if (!lock) {
    runtime().disk().make_folder(folder);
    lock = runtime().disk().create(folder / "lock");
  }
  return lock->try_lock() ? std::move(lock) : nullptr;
}

std::unique_ptr<File> await_folder(const FileSystem::Path& folder, const std::function<bool()>& rest) {
  std::unique_ptr<File> sign;
  do {
    if (std::unique_ptr<File> lock = try_lock_folder(folder)) return lock;
    if (!sign) sign = runtime().disk().create(folder / kStandbyName);
    // Another standby may hold it, or the running node while it looks.
    sign->try_lock();
  } while (rest());
  return nullptr;
}

bool is_awaited(FileSystem& disk, const FileSystem::Path& folder) {
  const std::unique_ptr<File> sign = disk.open(folder / kStandbyName);
  return sign && !sign->try_lock();
}

}  // namespace fanlog
