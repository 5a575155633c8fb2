#pragma once

#include <atomic>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "origin/markers.h"
#include "origin/postgres/continuity.h"
#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// Makes the origin's connections, all to one of the source's servers, so that no load reads another than capture does.
//
// It also finds out whether that server has all that was read from those before it. A promoted standby has the same
// identity, and soon a log as long as the lost one. Only its timeline's history tells where the two part.
//
// Any thread may use it, but only the capture thread calls `choose` and `follow`.
class SourceServer {
 public:
  SourceServer(const std::string& url, std::string slot, const std::filesystem::path& folder);

  // The name of the origin's slot, publication and connections.
  const std::string& slot() const { return slot_; }
  const SourceNotes& notes() const { return notes_; }
  // Counts the moves to another server. After each, a marker that was written before may never come back.
  uint64_t moves() const { return moves_; }

  pg::Connection connect(const std::stop_token& stop) const;
  // Use this for work that takes locks on the application's tables. The source ends such a session soon if this process
  // freezes or its network fails.
  pg::Connection connect_with_timeouts(const std::stop_token& stop) const;
  pg::Connection connect_walsender(const std::stop_token& stop) const;

  // Finds the first primary that is not on a timeline which the stream has left. It tries the last one's host first.
  void choose(const std::stop_token& stop);
  // Says why the chosen server cannot give every change after `position`. If it can, the answer is empty, and the
  // server is noted as followed.
  std::string follow(pg::Connection& source, Lsn position, const std::stop_token& stop);
  // Gives the answer of `follow`, and changes nothing.
  std::string foresee_gap(pg::Connection& source, pg::Connection& walsender, Lsn position) const;
  // Call it when the stream starts anew on the chosen server.
  void forget_history() const;

  // Call it before sending rows that were read with the log at `position`. Capture may not have got that far, and a
  // later server must have that much of the log too.
  void note_read(const pg::Connection& source, Lsn position);

  // See SideReaders.
  std::mutex& side_readers_turn() { return side_readers_turn_; }

 private:
  pg::Connection open(size_t host, bool replication, const std::stop_token& stop) const;
  // `present` is the lineage of the server that `source` is connected to.
  std::string find_gap(pg::Connection& source, const std::string& present, Lsn position,
                       const ForkHandler& on_fork) const;
  std::string lost_in_failover(const std::string& known, const std::string& present, Lsn position) const;

  const std::vector<std::string> hosts_;
  const std::string slot_;
  const SourceNotes notes_;
  std::atomic<size_t> chosen_ = 0;
  std::atomic<uint64_t> moves_ = 0;
  std::mutex read_mutex_;
  std::mutex side_readers_turn_;
};

// A marker is a logical message with this prefix, which holds its id in decimal.
constexpr const char* kMarkerPrefix = "fanlog";
void emit_marker(pg::Connection& source, MarkerId id);

// Whether the server's slots can follow a failover.
bool has_failover_slots(const pg::Connection& source);

// Says why the source sends nothing more, if it waits for a standby that is not connected. Otherwise it is empty.
std::string awaited_standbys(pg::Connection& source);

// What a source with several hosts lacks for a failover with no reload.
std::vector<std::string> advice_on_failover(pg::Connection& source, const std::string& url);

}  // namespace fanlog::pg_source
