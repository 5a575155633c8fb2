#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "origin/stream/stream_scheme.h"
#include "relay/control/report.h"
#include "support/runtime/clock.h"

namespace fanlog {

// One read of one table, for all the sinks that asked for the same rows.
struct LoadJob {
  TableId table = 0;
  std::string resume_token;
  bool in_one_snapshot = false;
  Audience audience;
  // The requests that it serves, and the sink that made each.
  std::vector<uint64_t> attempts;
  std::vector<SinkId> askers;
  // Whether all of them take binary rows.
  bool takes_binary = false;
};

Audience all_sinks(const std::vector<LoadJob>& jobs);

// Turns the requests in sinks' reports into jobs, each request once. Any thread may use it.
class LoadPlanner {
 public:
  // Says whether the table's load may begin now.
  using Readiness = std::function<bool(const Table&)>;

  // A sink that is taking `lanes_per_sink` lanes gets no further one for its own sake.
  explicit LoadPlanner(size_t lanes_per_sink) : lanes_per_sink_(lanes_per_sink) {}

  // The jobs of the next lane. Unless every sink has asked, new requests wait a moment for others to share their read.
  // Each job must be handed to `settle` or `give_back`, and the sinks of all of them to `end_lane`.
  std::vector<LoadJob> plan(const std::vector<NodeReport>& reports, const StreamScheme& scheme, Instant now,
                            const Readiness& is_ready);
  bool is_gathering() const;

  // Those of the job's sinks that have not made a newer request for its table.
  Audience still_asking(const LoadJob& job) const;
  // The tables that have a job under way, or were asked for when `plan` was last called.
  std::set<TableId> wanted_tables() const;

  // The job is over. The requests of the sinks that it has sent nothing count as new.
  void settle(const LoadJob& job, const Audience& sent_to);
  void give_back(const LoadJob& job) { settle(job, {}); }
  void end_lane(const Audience& sinks);

 private:
  std::vector<LoadJob> collect(const std::vector<NodeReport>& reports, const StreamScheme& scheme,
                               const Readiness& is_ready);
  void leave_out_busy_sinks(std::vector<LoadJob>& jobs, const std::vector<NodeReport>& reports) const;
  bool has_gathered(const std::vector<LoadJob>& jobs, const Topology& topology, Instant now);

  const size_t lanes_per_sink_;
  mutable std::mutex mutex_;
  std::set<uint64_t> served_;
  // For each table, the sinks that a job is serving, with their requests.
  std::map<TableId, std::map<SinkId, uint64_t>> under_way_;
  std::set<TableId> asked_for_;
  std::map<SinkId, size_t> open_lanes_;

  std::optional<Instant> gathering_since_;
  Instant last_joined_at_;
  size_t gathered_sinks_ = 0;
};

}  // namespace fanlog
