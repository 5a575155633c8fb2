#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "scheme/event.h"

namespace fanlog::pg_source {

// A reading of the catalog enters the stream some time after its snapshot. Capture notes here what it learns meanwhile,
// so that the reading does not put an older definition over a newer one. Keys are the stream's. Any thread may use it.
class CatalogJournal {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // This key stands for whatever made the catalog stale as a whole.
  static constexpr const char* kWholeCatalog = "whole catalog";

  struct Commit {
    TransactionId transaction = 0;
    uint64_t lsn = 0;
  };

  void note_event(const std::string& key, TransactionId transaction) {
    const std::lock_guard lock(mutex_);
    entries_[key].transactions.insert(transaction);
  }

  // Capture has just compared the definition with the source's present one.
  void note_look_ahead(const std::string& key) {
    const std::lock_guard lock(mutex_);
    entries_[key].looked_at = std::chrono::steady_clock::now();
  }

  std::set<std::string> keys() {
    const std::lock_guard lock(mutex_);
    std::set<std::string> all;
    for (const auto& entry : entries_) all.insert(entry.first);
    return all;
  }

  // Returns the keys of which capture has learnt something that a reading with this snapshot could not see. It forgets
  // all others, as every later reading will see those too.
  std::set<std::string> newer_than(const Snapshot& snapshot, Time begun) {
    const std::lock_guard lock(mutex_);
    std::set<std::string> newer;
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      std::erase_if(entry->second.transactions, [&](TransactionId transaction) { return snapshot.saw(transaction); });
      const bool is_newer = !entry->second.transactions.empty() || entry->second.looked_at >= begun;
      if (is_newer) newer.insert(entry->first);
      entry = is_newer ? std::next(entry) : entries_.erase(entry);
    }
    return newer;
  }

  // Has the next reading describe a table, by its oid, whatever its stamp says.
  void ask_to_read(uint64_t table) {
    const std::lock_guard lock(mutex_);
    asked_.insert(table);
  }

  std::set<uint64_t> take_asked() {
    const std::lock_guard lock(mutex_);
    return std::exchange(asked_, {});
  }

  // The commit of the marker whose action is running. Only the capture thread uses it.
  Commit marker;

 private:
  struct Entry {
    std::set<TransactionId> transactions;
    Time looked_at;
  };

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::set<uint64_t> asked_;
};

}  // namespace fanlog::pg_source
