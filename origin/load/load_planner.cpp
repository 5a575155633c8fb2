#include "origin/load/load_planner.h"

#include <algorithm>
#include <tuple>

#include "origin/load/sink_states.h"

namespace fanlog {
namespace {

// Requests gather until no further sink has asked for the first of these times, or for the second in all.
constexpr std::chrono::milliseconds kGatherTime{100};
constexpr std::chrono::milliseconds kLongestGatherTime{1000};

// A report may name a table twice, and no frame can be written for an audience that repeats a sink.
Audience audience_of(const std::vector<SinkId>& sinks) {
  const std::set<SinkId> distinct(sinks.begin(), sinks.end());
  return {distinct.begin(), distinct.end()};
}

bool has_every_sink(const std::vector<LoadJob>& jobs, const Topology& topology) {
  const auto sinks =
      std::ranges::count_if(topology.nodes, [](const auto& node) { return node.second.role == Role::Sink; });
  return std::ranges::all_of(jobs, [&](const LoadJob& job) { return std::ssize(job.askers) == sinks; });
}

}  // namespace

Audience all_sinks(const std::vector<LoadJob>& jobs) {
  std::set<SinkId> sinks;
  for (const LoadJob& job : jobs) sinks.insert(job.askers.begin(), job.askers.end());
  return {sinks.begin(), sinks.end()};
}

std::vector<LoadJob> LoadPlanner::plan(const std::vector<NodeReport>& reports, const StreamScheme& scheme, Instant now,
                                       const Readiness& is_ready) {
  const std::lock_guard lock(mutex_);
  std::vector<LoadJob> jobs = collect(reports, scheme, is_ready);
  if (!jobs.empty()) leave_out_busy_sinks(jobs, reports);
  if (!has_gathered(jobs, scheme.topology, now)) return {};
  for (LoadJob& job : jobs) {
    job.audience = audience_of(job.askers);
    served_.insert(job.attempts.begin(), job.attempts.end());
    for (size_t i = 0; i < job.askers.size(); ++i) under_way_[job.table][job.askers[i]] = job.attempts[i];
  }
  for (const SinkId sink : all_sinks(jobs)) ++open_lanes_[sink];
  return jobs;
}

std::vector<LoadJob> LoadPlanner::collect(const std::vector<NodeReport>& reports, const StreamScheme& scheme,
                                          const Readiness& is_ready) {
  std::map<std::tuple<TableId, std::string, bool>, LoadJob> jobs;
  std::set<uint64_t> still_served;
  asked_for_.clear();
  for (const NodeReport& report : reports) {
    if (report.role.load_requests.empty()) continue;
    const SinkId sink = sink_id(report.name);
    for (const LoadRequest& request : report.role.load_requests) {
      bool is_served = served_.contains(request.attempt);
      // A request can leave the reports for a while, as when its sink restarts, and its job goes on meanwhile.
      if (const auto serving = under_way_.find(request.table); !is_served && serving != under_way_.end()) {
        const auto earlier = serving->second.find(sink);
        is_served = earlier != serving->second.end() && earlier->second == request.attempt;
        if (!is_served) serving->second.erase(sink);
        if (serving->second.empty()) under_way_.erase(serving);
      }
      if (is_served) still_served.insert(request.attempt);
      const Table* table = scheme.catalog.table(request.table);
      if (report.role.state == NodeState::Unreachable || table == nullptr) continue;
      asked_for_.insert(request.table);
      if (is_served || scheme.stale.contains(request.table) || !is_ready(*table)) continue;
      LoadJob& job = jobs.try_emplace({request.table, request.resume_token, request.in_one_snapshot},
                                      LoadJob{request.table, request.resume_token, request.in_one_snapshot})
                         .first->second;
      job.takes_binary = request.takes_binary && (job.askers.empty() || job.takes_binary);
      job.askers.push_back(sink);
      job.attempts.push_back(request.attempt);
    }
  }
  served_ = std::move(still_served);
  std::vector<LoadJob> collected;
  for (auto& [key, job] : jobs) collected.push_back(std::move(job));
  return collected;
}

// A slow sink with many tables would otherwise fill the queues above it with the beginnings of them all. It still joins
// a read that another sink needs, which spares the source a second one, as long as those queues have room to spare.
void LoadPlanner::leave_out_busy_sinks(std::vector<LoadJob>& jobs, const std::vector<NodeReport>& reports) const {
  const SinkStates states = read_sink_states(reports);
  const auto is_busy = [&](SinkId sink) {
    const auto open = open_lanes_.find(sink);
    return std::max(states.at(sink).lanes.size(), open == open_lanes_.end() ? 0 : open->second) >= lanes_per_sink_;
  };
  std::erase_if(jobs, [&](const LoadJob& job) { return std::all_of(job.askers.begin(), job.askers.end(), is_busy); });
  for (LoadJob& job : jobs) {
    size_t kept = 0;
    for (size_t i = 0; i < job.askers.size(); ++i) {
      if (is_busy(job.askers[i]) && states.at(job.askers[i]).has_crowded_queue) continue;
      job.askers[kept] = job.askers[i];
      job.attempts[kept++] = job.attempts[i];
    }
    job.askers.resize(kept);
    job.attempts.resize(kept);
  }
}

bool LoadPlanner::has_gathered(const std::vector<LoadJob>& jobs, const Topology& topology, Instant now) {
  const size_t sinks = all_sinks(jobs).size();
  if (sinks > std::exchange(gathered_sinks_, sinks)) last_joined_at_ = now;
  if (sinks != 0 && !has_every_sink(jobs, topology)) {
    if (!gathering_since_) gathering_since_ = now;
    if (now < std::min(last_joined_at_ + kGatherTime, *gathering_since_ + kLongestGatherTime)) return false;
  }
  gathering_since_.reset();
  gathered_sinks_ = 0;
  return sinks != 0;
}

bool LoadPlanner::is_gathering() const {
  const std::lock_guard lock(mutex_);
  return gathering_since_.has_value();
}

Audience LoadPlanner::still_asking(const LoadJob& job) const {
  const std::lock_guard lock(mutex_);
  const auto serving = under_way_.find(job.table);
  std::vector<SinkId> sinks;
  for (size_t i = 0; serving != under_way_.end() && i < job.askers.size(); ++i) {
    const auto request = serving->second.find(job.askers[i]);
    if (request != serving->second.end() && request->second == job.attempts[i]) sinks.push_back(job.askers[i]);
  }
  return audience_of(sinks);
}

std::set<TableId> LoadPlanner::wanted_tables() const {
  const std::lock_guard lock(mutex_);
  std::set<TableId> wanted = asked_for_;
  for (const auto& [table, sinks] : under_way_) wanted.insert(table);
  return wanted;
}

void LoadPlanner::settle(const LoadJob& job, const Audience& sent_to) {
  const std::lock_guard lock(mutex_);
  std::map<SinkId, uint64_t>& serving = under_way_[job.table];
  for (size_t i = 0; i < job.askers.size(); ++i) {
    if (!std::binary_search(sent_to.begin(), sent_to.end(), job.askers[i])) served_.erase(job.attempts[i]);
    const auto request = serving.find(job.askers[i]);
    if (request != serving.end() && request->second == job.attempts[i]) serving.erase(request);
  }
  if (serving.empty()) under_way_.erase(job.table);
}

void LoadPlanner::end_lane(const Audience& sinks) {
  const std::lock_guard lock(mutex_);
  for (const SinkId sink : sinks) {
    if (--open_lanes_.at(sink) == 0) open_lanes_.erase(sink);
  }
}

}  // namespace fanlog
