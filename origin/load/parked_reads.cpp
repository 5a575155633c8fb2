#include "origin/load/parked_reads.h"

#include <algorithm>

#include "support/runtime/runtime.h"

namespace fanlog {
namespace {

// Other tokens are encrypted, and so do not begin like this.
constexpr std::string_view kParkedPrefix = "parked read ";

}  // namespace

bool ParkedReads::is_its_token(const std::string& token) { return token.starts_with(kParkedPrefix); }

std::string ParkedReads::park(ParkedRead read, const std::vector<uint64_t>& attempts) {
  std::string token = std::string(kParkedPrefix) + std::to_string(runtime().random_id());
  std::set<SinkId> awaited;
  for (const auto& [sink, view] : read.views) awaited.insert(sink);
  const std::lock_guard lock(mutex_);
  entries_.emplace(token, Entry{std::move(read), {attempts.begin(), attempts.end()}, std::move(awaited)});
  return token;
}

std::optional<ParkedRead> ParkedReads::find(const LoadJob& job) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(job.resume_token);
  if (found == entries_.end() || found->second.read.table != job.table) return std::nullopt;
  return found->second.read;
}

void ParkedReads::release(const LoadJob& job, const Audience& sinks) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(job.resume_token);
  if (found == entries_.end()) return;
  for (const SinkId sink : sinks) found->second.awaited.erase(sink);
  if (found->second.awaited.empty()) entries_.erase(found);
}

void ParkedReads::drop_obsolete(const std::vector<NodeReport>& reports, const StreamScheme& scheme) {
  const std::lock_guard lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const std::string& token = next->first;
    Entry& entry = next->second;
    const auto starts_anew = [&](const LoadRequest& request) {
      return request.table == entry.read.table && request.resume_token != token &&
             !entry.attempts.contains(request.attempt);
    };
    std::set<SinkId> awaited;
    for (const NodeReport& report : reports) {
      const RoleReport& role = report.role;
      const bool has_all = role.state == NodeState::Streaming && role.tables_loading == 0;
      if (has_all || std::any_of(role.load_requests.begin(), role.load_requests.end(), starts_anew)) continue;
      if (const SinkId sink = sink_id(report.name); entry.awaited.contains(sink)) awaited.insert(sink);
    }
    entry.awaited = std::move(awaited);
    const bool is_obsolete = entry.awaited.empty() || scheme.catalog.table(entry.read.table) == nullptr ||
                             entry.read.spool.crowds_the_queue();
    next = is_obsolete ? entries_.erase(next) : std::next(next);
  }
}

}  // namespace fanlog
