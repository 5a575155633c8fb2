#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/simulation/base/trace.h"
#include "tests/simulation/engines/source_database.h"
#include "tests/simulation/engines/target_database.h"

namespace fanlog::test {

// The note that the transaction with this token gives an item. Those of even tokens are large.
inline uint32_t note_of(uint32_t token) { return token % 2 == 0 ? kFirstLargeNote + token : token; }

// Follows each local commit to its end on the source, and checks what writable copies promise. It shares no code with
// the engines.
class Books {
 public:
  Books(SourceDatabase& source, Trace& trace);

  // `is_apart` says that the copy marks the ends of all its transactions.
  void note_commit(const std::string& sink, const Values& sale, bool is_apart);
  // Call these after a copy has lost commits: by a crash, and by the restore of a backup.
  void note_crash(const std::string& sink, const TargetContents& contents);
  void note_restore(const std::string& sink, const TargetContents& contents);

  // Checks that the copy shows every write of its own that the source had not decided at the copy's position.
  void check_commit(const TargetContents& contents) const;
  // Checks that each commit is decided, and that the stock holds the sum of the sales. Call it once all is at rest.
  void check_end() const;

 private:
  struct Commit {
    std::string sink;
    Values sale{};
    bool is_apart = false;
    // A crash undid it before its sink could know that it was durable, so the source must never get it.
    bool is_undone = false;
    // Its copy was restored since. If that took the commit away, the source need not get it.
    bool was_restored = false;
    bool is_lost = false;
    bool is_applied = false;
    bool is_refused = false;
    // The place in the source's log after its decision.
    LogIndex decided_at = UINT64_MAX;
  };

  void note_decisions(const SourceTransaction& transaction,
                      const std::vector<std::shared_ptr<const RefusedWrite>>& refusals);
  void note_refusal(const RefusedWrite& refused);
  Commit& decide(uint32_t token);
  bool shows_own_sales(const TargetContents& contents, const Values& stock, LogIndex position) const;

  SourceDatabase& source_;
  Trace& trace_;
  std::map<uint32_t, Commit> commits_;
};

}  // namespace fanlog::test
