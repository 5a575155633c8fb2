#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "support/runtime/file_system.h"

namespace fanlog {

// Small named files beside a stream's lanes, such as how far each child has got. A note only saves work, so it is
// written late, off the caller's thread, and a damaged one counts as empty. Safe to call from any thread.
class NoteStore {
 public:
  // `wants_flush` must not block. It asks the owner to call `flush` soon.
  NoteStore(FileSystem& disk, FileSystem::Path folder, std::function<void()> wants_flush);

  // Reads what was last flushed. Empty if there is no such note or it is damaged.
  std::string load(const std::string& name) const;
  void store(const std::string& name, std::string note);
  // Deletes the note at once. No `flush` may be running.
  void remove(const std::string& name);

  // Writes what was stored since the last call. A note that cannot be written waits for the next.
  void flush();

 private:
  FileSystem& disk_;
  const FileSystem::Path folder_;
  const std::function<void()> wants_flush_;

  std::mutex mutex_;
  std::map<std::string, std::string> unwritten_;
};

}  // namespace fanlog
