#pragma once

#include <map>
#include <mutex>
#include <string>

#include "origin/mysql/ddl/schema_edit.h"

namespace fanlog::mysql_source {

// The names that the server's catalog has yet to confirm. Capture adds them, and a scan takes them out.
//
// A scan reads the catalog as it is now, and enters the stream at a marker that it writes afterwards. What it read of a
// table holds there only if the log has no DDL on that table in between. So each entry has the tick at which capture
// last met such DDL, and a scan passes over those whose tick is later than its own beginning.
class DdlJournal {
 public:
  struct Entry {
    TableName name;
    // The stream lacks the table or is wrong about it, where otherwise it is only to be checked.
    bool is_needed = false;
    uint64_t changed_at = 0;
    uint64_t asked_at = 0;
  };

  struct Contents {
    uint64_t tick = 0;
    std::map<std::string, Entry> entries;
    // When a statement last may have made tables whose names are not known, or 0.
    uint64_t lost_at = 0;
  };

  Contents contents() const {
    const std::lock_guard lock(mutex_);
    return contents_;
  }

  // Whether the server may have a table of this name that the stream has yet to learn of. A restart forgets the names.
  bool may_lack(const std::string& key) const {
    const std::lock_guard lock(mutex_);
    const auto found = contents_.entries.find(key);
    return !has_listing_ || contents_.lost_at != 0 || (found != contents_.entries.end() && found->second.is_needed);
  }

  void note(const SchemaEdit::Notes& notes) {
    const std::lock_guard lock(mutex_);
    const uint64_t tick = ++contents_.tick;
    for (const auto& [key, name] : notes.touched) entry(key, name).changed_at = tick;
    for (const auto& [key, name] : notes.needed) entry(key, name).is_needed = true;
    if (notes.may_have_new_tables) contents_.lost_at = tick;
  }

  void ask(const std::string& key, const TableName& name, bool is_needed) {
    const std::lock_guard lock(mutex_);
    ++contents_.tick;
    entry(key, name).is_needed |= is_needed;
  }

  // A scan that began at `tick` has settled the name. If it found nothing, a later question may have another answer.
  void settle(const std::string& key, uint64_t tick, bool was_found) {
    const std::lock_guard lock(mutex_);
    const auto found = contents_.entries.find(key);
    if (found != contents_.entries.end() && (was_found || found->second.asked_at <= tick))
      contents_.entries.erase(found);
  }

  // A scan that began at `tick` has listed all tables.
  void settle_listing(uint64_t tick) {
    const std::lock_guard lock(mutex_);
    if (contents_.lost_at <= tick) contents_.lost_at = 0;
    has_listing_ = true;
  }

 private:
  Entry& entry(const std::string& key, const TableName& name) {
    Entry& found = contents_.entries[key];
    found.name = name;
    found.asked_at = contents_.tick;
    return found;
  }

  mutable std::mutex mutex_;
  Contents contents_;
  bool has_listing_ = false;
};

}  // namespace fanlog::mysql_source
