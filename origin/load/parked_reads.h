#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "origin/load/load_planner.h"
#include "origin/load/step_spool.h"
#include "origin/stream/routing.h"

namespace fanlog {

// The rest of a table that was read under one snapshot, after its lane has ended early.
struct ParkedRead {
  TableId table = 0;
  Routing::Views views;
  // The step that was sent last.
  LoadStep last_step;
  StepSpool spool;
};

// A lane ends early when its sinks' paces differ too much, and each sink then asks for the rest at its own pace. A read
// under one snapshot cannot be resumed on the source, so its rest waits here. Any thread may use it.
class ParkedReads {
 public:
  static bool is_its_token(const std::string& token);

  // Keeps the read for the sinks that it has views of, whose requests were `attempts`. Returns the token that they ask
  // with.
  std::string park(ParkedRead read, const std::vector<uint64_t>& attempts);
  // Gives nothing if the read is gone, as it is after a restart. It stays for the job's sinks until `release`.
  std::optional<ParkedRead> find(const LoadJob& job) const;
  void release(const LoadJob& job, const Audience& sinks);

  // Drops the reads that no sink will ask for, and those whose disk space the queue needs.
  void drop_obsolete(const std::vector<NodeReport>& reports, const StreamScheme& scheme);

 private:
  struct Entry {
    ParkedRead read;
    std::set<uint64_t> attempts;
    std::set<SinkId> awaited;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace fanlog
