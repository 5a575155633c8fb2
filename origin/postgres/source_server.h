#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "origin/postgres/continuity.h"
#include "support/postgres/connection.h"

namespace fanlog {

// Which of the source's servers the origin reads, and whether that one has all that was read from those before it.
//
// A promoted standby has the same identity, and soon a log as long as the lost one. Only its timeline's history tells
// where the two part. For any thread, but `choose` and `follow` are capture's.
class SourceServer {
 public:
  SourceServer(const std::string& url, std::string slot, const std::filesystem::path& folder);

  // Of the chosen server alone, so that no load reads another one than capture does.
  std::string url() const;
  // Changes when a marker that was written before may never come back.
  uint64_t moves() const { return moves_; }

  // Finds the first primary that is not on a timeline which the stream has left, the last one's host first.
  void choose(const pg::ConnectionOptions& options);
  // Why the chosen server cannot give every change after `position`; empty if it can, and then it is noted as followed.
  std::string follow(pg::Connection& source, Lsn position, const pg::ConnectionOptions& options);
  // The stream starts anew on the chosen server.
  void forget_history() const;

  // Call it before rows leave that were read with the log at `position`, which capture may not have reached.
  void note_read(const pg::Connection& source, Lsn position);

 private:
  std::string lost_in_failover(const std::string& known, const std::string& present, Lsn position) const;

  const std::vector<std::string> hosts_;
  const std::string slot_;
  const SourceNotes notes_;
  std::atomic<size_t> chosen_ = 0;
  std::atomic<uint64_t> moves_ = 0;
  std::mutex read_mutex_;
};

// Whether the server's slots can follow a failover.
bool has_failover_slots(const pg::Connection& source);

// Why the source sends nothing more, if it waits for a standby that is not connected; else empty.
std::string awaited_standbys(pg::Connection& source);

// What a source with several hosts lacks for a failover with no reload.
std::vector<std::string> advice_on_failover(pg::Connection& source, const std::string& url);

}  // namespace fanlog
