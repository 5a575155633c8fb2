#include "sink/writes/journal.h"

#include <utility>

namespace fanlog {
namespace {

constexpr size_t kJournalPageBytes = size_t{4} << 20U;

}  // namespace

void Journal::put(std::string key, std::optional<std::string> value) {
  unsaved_bytes_ += key.size() + (value ? value->size() : 0);
  unsaved_[std::move(key)] = std::move(value);
  if (unsaved_bytes_ >= kJournalPageBytes) save();
}

void Journal::save() {
  if (unsaved_.empty()) return;
  std::vector<JournalEntry> entries;
  entries.reserve(unsaved_.size());
  for (auto& [key, value] : unsaved_) entries.push_back({key, std::move(value)});
  unsaved_.clear();
  unsaved_bytes_ = 0;
  session_.begin().local_writes()->write_journal(entries);
}

std::string Journal::read(const std::string& key) {
  save();
  std::vector<JournalEntry> entries = session_.target().local_writes()->read_journal(key, key + '\0', 1);
  if (entries.empty()) throw TargetRestored();
  return std::move(*entries.front().value);
}

void Journal::for_each(JournalPart part, const std::function<void(JournalEntry&)>& visit) {
  save();
  std::string first = key_of(part);
  const std::string end(1, static_cast<char>(first[0] + 1));
  while (true) {
    std::vector<JournalEntry> page = session_.target().local_writes()->read_journal(first, end, kJournalPageBytes);
    if (page.empty()) return;
    first = page.back().key + '\0';
    for (JournalEntry& entry : page) visit(entry);
  }
}

}  // namespace fanlog
