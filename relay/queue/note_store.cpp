#include "relay/queue/note_store.h"

#include <utility>

#include "relay/queue/record.h"
#include "support/log.h"

namespace fanlog {

NoteStore::NoteStore(FileSystem& disk, FileSystem::Path folder, std::function<void()> wants_flush)
    : disk_(disk), folder_(std::move(folder)), wants_flush_(std::move(wants_flush)) {}

std::string NoteStore::load(const std::string& name) const {
  const FileSystem::Path path = folder_ / name;
  const std::optional<std::string> bytes = disk_.read_file(path);
  if (!bytes) return {};
  const std::optional<std::string> note = unwrap_note(*bytes);
  if (!note) log::warning("{} is damaged; it is made again from what the links say", path.native());
  return note.value_or("");
}

void NoteStore::store(const std::string& name, std::string note) {
  {
    const std::lock_guard lock(mutex_);
    unwritten_[name] = std::move(note);
  }
  wants_flush_();
}

void NoteStore::remove(const std::string& name) {
  {
    const std::lock_guard lock(mutex_);
    unwritten_.erase(name);
  }
  disk_.remove(folder_ / name);
}

// It does not throw, because a full disk must not keep the node from the deleting that follows a flush.
void NoteStore::flush() {
  std::unique_lock lock(mutex_);
  const auto notes = std::exchange(unwritten_, {});
  lock.unlock();
  for (const auto& [name, note] : notes) {
    try {
      disk_.replace_file(folder_ / name, wrap_note(note));
    } catch (const Error& failure) {
      log::debug("{}", failure.what());
      const std::lock_guard relock(mutex_);
      unwritten_.try_emplace(name, note);
    }
  }
}

}  // namespace fanlog
