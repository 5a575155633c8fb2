#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sink/state/target_session.h"
#include "sink/target/local_writes.h"

namespace fanlog {

// A key of the journal begins with one of these, which are stored.
enum class JournalPart : char { AsideRow = 'a', Chunk = kFirstProposalKey[0], Settled = 's' };

// The target's table of what is under way. Writes are gathered, so that many take one statement.
class Journal {
 public:
  explicit Journal(TargetSession& session) : session_(session) {}

  static std::string key_of(JournalPart part) { return {static_cast<char>(part)}; }

  void put(std::string key, std::optional<std::string> value);
  // Writes what is gathered into the session's transaction.
  void save();

  // Throws TargetRestored if there is no such entry.
  std::string read(const std::string& key);
  void for_each(JournalPart part, const std::function<void(JournalEntry&)>& visit);

 private:
  TargetSession& session_;
  std::map<std::string, std::optional<std::string>> unsaved_;
  size_t unsaved_bytes_ = 0;
};

}  // namespace fanlog
