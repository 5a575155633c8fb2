#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "relay/control/arrival_times.h"
#include "relay/control/format_choice.h"
#include "relay/control/freshness.h"
#include "relay/net/message.h"
#include "support/runtime/clock.h"

namespace fanlog::link {

// The newest report of a node and of each node beneath it, for one stream. Safe to call from any thread.
class ReportBoard {
 public:
  ReportBoard(const Clock& clock, Troubles& troubles) : clock_(clock), troubles_(troubles) {}

  // Sets the part of this node's report that its queue and links know. For a relay, all of `report.role` is used; for
  // other roles, only its error, warnings, `apply` and `total_changes`. A request to join is not passed up until the
  // node is `positioned`, as the node could otherwise miss the frame that answers it.
  void set_own(NodeReport report, bool is_relay, bool positioned);
  // Replaces the role's part of this node's report, and says whether that has to go up at once.
  bool publish(RoleReport role, bool urgent);

  // Takes a report that `child` has passed on, and says whether the node's requests or its reach changed.
  bool take(const std::string& child, const PassedReport& passed);
  // Marks as unreachable every node whose last report came through this child.
  void on_closed(const std::string& child);
  // Says how long a report that comes through this child may go unrenewed before its node is unreachable.
  void set_patience(const std::string& child, Instant::duration patience);
  // Says which nodes are beneath this one, and forgets all others. `keepers` count towards the origin's `copies`.
  void keep_only(const std::set<std::string>& nodes, const std::set<std::string>& keepers = {});

  // When each node beneath was last heard of, to be stored. It is the same for a while if nothing has happened.
  std::string times_heard() const;
  // Takes what `times_heard` gave before a restart. Such a report is unreachable, and has no topology version.
  void recall(std::string_view times, const std::string& stream);
  // Gives a report that `recall` has made the parent and the role's figures that LastKnown stored.
  void recall_figures(const NodeReport& figures);

  // The newest frame format that this node and all beneath it are known to read.
  FrameFormat common_format() const;
  // See FormatChoice::await_unheard.
  void await_unheard(bool may_hold_position);
  // Whether `child` reads only the oldest format, and none of the `sinks` among the `nodes` beneath it has joined the
  // stream. Such a child can pass over any frame.
  bool is_old_newcomer(const std::string& child, const std::set<std::string>& nodes, const Audience& sinks) const;
  // Has this node report another format than its program reads, so that one process can simulate a mixed tree.
  void claim_format(FrameFormat format);
  // The first encodes which format each node beneath reads, to be stored. The second restores that after a restart, and
  // must be called after `recall`.
  std::string formats_heard() const;
  void recall_formats(std::string_view formats);

  // The board gives it every report, and takes each report's `freshness` from it.
  FreshnessTracker& freshness() { return freshness_; }

  RoleReport own_role() const;
  // This node's report comes first.
  std::vector<NodeReport> reports() const;

  // When an urgent report may go up; the end of time if there is none.
  Instant urgent_at() const;
  // Gives the reports for the parents: all, or those that are urgent. They are then urgent no more.
  std::vector<PassedReport> collect(bool all);

 private:
  struct Entry {
    NodeReport report;
    int64_t stamp = 0;
    std::string via;
    Instant made_at;
    // When `via` last passed the report on. Silence is measured from here and not by the report's age, because each
    // tier adds up to a heartbeat to that age.
    Instant passed_at;
    bool urgent = false;
    // `made_at` in seconds since 1970.
    int64_t heard_at = 0;
  };

  struct Rate {
    uint64_t total = 0;
    double per_second = 0;

    void measure(uint64_t new_total, double seconds);
  };

  NodeReport own_report() const;
  NodeReport aged(const Entry& entry) const;
  bool supersedes(const PassedReport& passed, const std::string& child, const Entry& entry) const;
  void measure_rate();

  const Clock& clock_;
  Troubles& troubles_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> beneath_;
  std::map<std::string, Instant::duration> patience_;
  bool any_urgent_ = false;
  FormatChoice formats_;
  FreshnessTracker freshness_{clock_};

  NodeReport own_;
  RoleReport role_;
  ArrivalTimes arrivals_;
  bool positioned_ = false;
  bool own_urgent_ = false;
  Instant own_sent_at_;
  int64_t stamp_ = 0;

  Instant measured_at_;
  Rate changes_;
  Rate received_;
};

}  // namespace fanlog::link
