#include "tools/fanlog/client/order_client.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <thread>

#include "support/error.h"
#include "tools/fanlog/cli/output.h"
#include "tools/fanlog/node/connectors.h"

namespace fanlog {

std::vector<std::string> qualified(std::vector<std::string> tables) {
  for (std::string& table : tables) {
    if (table.empty()) throw UsageError("--table is empty. Write SCHEMA.NAME, or leave it out for every table.");
    if (table.find('.') == std::string::npos) table.insert(0, "public.");
  }
  return tables;
}

std::optional<Position> parse_position(std::string_view text) {
  uint64_t epoch = 0;
  uint64_t frame = 0;
  uint32_t commit = 0;
  const char* at = text.data();
  const char* end = at + text.size();
  const auto read = [&](auto& number, int base, bool is_last) {
    const auto [stop, failure] = std::from_chars(at, end, number, base);
    if (failure != std::errc() || (is_last ? stop != end : stop == end || *stop != '/')) return false;
    at = stop + 1;
    return true;
  };
  const bool is_whole = read(epoch, 16, false) && read(frame, 10, false) && read(commit, 10, true);
  return is_whole ? std::optional(Position{Epoch(epoch), FrameNumber(frame), commit}) : std::nullopt;
}

OrderClient::OrderClient(const std::filesystem::path& config, std::chrono::milliseconds timeout)
    : deadline_(std::chrono::steady_clock::now() + timeout),
      file_(read_topology_file(config)),
      client_(file_),
      cluster_(client_) {
  cluster_.ask(client_.origins());
}

std::set<std::string> OrderClient::choose_sinks(const std::vector<std::string>& patterns) const {
  return select_sinks(cluster_.topology(), file_.topology, patterns);
}

std::set<std::string> select_sinks(const Topology& running, const Topology& file,
                                   const std::vector<std::string>& patterns) {
  std::set<std::string> sinks;
  for (const std::string& pattern : patterns.empty() ? std::vector<std::string>{"*"} : patterns) {
    if (running.find(pattern) == nullptr && file.find(pattern) != nullptr) {
      throw UsageError("{} is in the file, but not in the running topology. Run `fanlog activate`.", pattern);
    }
    std::vector<std::string> names = running.select({pattern});
    std::erase_if(names, [&](const std::string& name) { return running.node(name).role != Role::Sink; });
    if (names.empty()) throw UsageError("{} is not a sink. `fanlog status` lists the sinks.", pattern);
    sinks.insert(names.begin(), names.end());
  }
  return sinks;
}

std::set<std::string> OrderClient::choose_sinks_with_rows(const std::vector<std::string>& patterns) const {
  const std::set<std::string> all = choose_sinks(patterns);
  std::set<std::string> sinks = all;
  std::erase_if(sinks, [&](const std::string& sink) { return cluster_.topology().node(sink).rules.feed; });
  for (const std::string& sink : all) {
    if (sinks.contains(sink)) continue;
    if (sinks.empty() || std::find(patterns.begin(), patterns.end(), sink) != patterns.end()) {
      throw UsageError(
          "{0} passes changes on, and keeps no rows to compare or adopt. `fanlog reload {0}` sends all rows again.",
          sink);
    }
    remark("{}: left out, as it keeps no rows", sink);
  }
  // Paused and delayed sinks are left out unless they are named. An audit needs several round trips through the stream,
  // and each would wait for the pause or the delay.
  std::erase_if(sinks, [&](const std::string& sink) {
    const NodeSpec& spec = cluster_.topology().node(sink);
    const bool is_named = std::find(patterns.begin(), patterns.end(), sink) != patterns.end();
    if (is_named || (!spec.pause && spec.delay.count() == 0)) return false;
    remark("{}: left out, as it is {}", sink, spec.pause ? "paused" : "delayed");
    return true;
  });
  if (sinks.empty()) throw UsageError("every sink is paused or delayed. Name one, and the audit waits for it.");
  return sinks;
}

const std::string& OrderClient::origin_of(const std::string& sink) const { return cluster_.origin_of(stream_of(sink)); }

NodeReport OrderClient::await_sink(const std::string& sink) {
  const Deadline deadline = std::min(deadline_, std::chrono::steady_clock::now() + std::chrono::seconds(15));
  const std::string& origin = origin_of(sink);
  const std::string& stream = stream_of(sink);
  do {
    ClusterStatus cluster(client_);
    cluster.ask({origin});
    const NodeReport* report = cluster.report(sink, stream);
    if (cluster.is_reachable(sink, stream) && report->role.state != NodeState::Starting) return *report;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  } while (std::chrono::steady_clock::now() < deadline);
  throw Error(
      "{0} is not running, or cannot reach its target or its parent. Start it with `fanlog run {0}`, and see `fanlog "
      "status`.",
      sink);
}

void OrderClient::await_present_stream(const std::string& sink) {
  // A queue is empty briefly while its sink changes streams, but stays empty if the sink has never reached its target.
  // So the wait on an empty queue is limited.
  constexpr std::chrono::seconds kPatienceWithEmptyQueue{5};
  const Deadline deadline = std::min(deadline_, std::chrono::steady_clock::now() + std::chrono::minutes(1));
  std::optional<Deadline> empty_until;
  const std::string& origin = origin_of(sink);
  const std::string& stream = stream_of(sink);
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    ClusterStatus cluster(client_);
    cluster.ask({origin});
    if (!cluster.is_reachable(sink, stream) || !cluster.is_reachable(origin, stream)) return;
    const Epoch epoch = cluster.report(sink, stream)->received_epoch;
    const auto now = std::chrono::steady_clock::now();
    if (epoch == 0 && !empty_until) empty_until = now + kPatienceWithEmptyQueue;
    if (epoch == 0 ? now > *empty_until : epoch == cluster.report(origin, stream)->received_epoch) return;
    if (now > deadline)
      throw Error("{} does not receive the present stream of {} yet. See `fanlog status`.", sink, origin);
  }
}

FrameNumber OrderClient::give(const std::string& origin, const ControlRequest& request) {
  const Answer answer = client_.insist(origin, request, deadline_);
  if (!answer.reply.error.empty()) throw UsageError("{} refuses: {}", origin, answer.reply.error);
  return answer.reply.frame;
}

}  // namespace fanlog
