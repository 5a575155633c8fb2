#include "origin/mysql/capture/held_events.h"

#include "support/text/ascii.h"

namespace fanlog::mysql_source {
namespace {

// Case does not matter in such a name, and its quotes depend on the session's settings at each statement.
std::string savepoint_key(std::string_view name) {
  if (name.size() < 2 || (name.front() != '`' && name.front() != '"')) return ascii::lower(name);
  std::string key;
  for (size_t i = 1; i + 1 < name.size(); i += name[i] == name.front() ? 2 : 1) key += name[i];
  return ascii::lower(key);
}

}  // namespace

void HeldEvents::append(const LogEvent& event) {
  spool_.append(event.bytes);
  ++count_;
}

void HeldEvents::set_savepoint(std::string_view name) { savepoints_[savepoint_key(name)] = count_; }

bool HeldEvents::roll_back_to(std::string_view name) {
  const auto found = savepoints_.find(savepoint_key(name));
  if (found == savepoints_.end()) return false;
  while (!undone_.empty() && undone_.back().first >= found->second) undone_.pop_back();
  undone_.push_back({found->second, count_});
  return true;
}

void HeldEvents::replay(const std::function<void(const LogEvent&)>& take) {
  auto undone = undone_.begin();
  for (uint64_t index = 0; const std::optional<std::string_view> bytes = spool_.next(); ++index) {
    while (undone != undone_.end() && undone->end <= index) ++undone;
    if (undone == undone_.end() || index < undone->first) take(LogEvent::parse(*bytes));
  }
}

}  // namespace fanlog::mysql_source
