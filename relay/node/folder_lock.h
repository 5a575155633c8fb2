#pragma once

#include <functional>
#include <memory>

#include "support/runtime/file_system.h"

// One process at a time runs a node from its folder. Others may stand by.
namespace fanlog {

// Makes the folder if need be. Null if another process holds it. The lock lasts until the file is closed.
std::unique_ptr<File> try_lock_folder(const FileSystem::Path& folder);

// Waits until the folder is free, and locks it. `rest` is called between the tries. If that returns false, the wait
// ends and the result is null.
std::unique_ptr<File> await_folder(const FileSystem::Path& folder, const std::function<bool()>& rest);

// Whether some process is in `await_folder`.
bool is_awaited(FileSystem& disk, const FileSystem::Path& folder);

}  // namespace fanlog
