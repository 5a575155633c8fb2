// A pause is part of the topology's document. So it travels ahead of the frames, needs no origin, reaches a sink that
// has no address, and outlasts restarts and a restore of the target.
#include <algorithm>
#include <thread>

#include "scheme/frames/epoch.h"
#include "support/error.h"
#include "support/runtime/file_system.h"
#include "support/runtime/pacing.h"
#include "support/text/timestamps.h"
#include "support/text/units.h"
#include "tools/fanlog/cli/output.h"
#include "tools/fanlog/client/drop_topology.h"
#include "tools/fanlog/client/order_client.h"
#include "tools/fanlog/commands/commands.h"
#include "tools/fanlog/node/connectors.h"
#include "topology/document.h"
#include "topology/names.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;
using Steady = std::chrono::steady_clock;
using Kind = ControlRequest::Kind;

// A node that runs takes a document from its folder within a second.
constexpr auto kTimeToTakeDocument = 3s;
// This gives a sink time to start and find a parent.
constexpr auto kTimeToShowUp = 20s;

Pause parse_pause(const std::string& text) {
  if (const auto position = parse_position(text)) return {.position = position};
  if (const auto time = parse_timestamp(text)) return {.time = time};
  constexpr std::string_view kAgo = " ago";
  const auto age = text.ends_with(kAgo) ? parse_duration(text.substr(0, text.size() - kAgo.size())) : std::nullopt;
  if (age) return {.time = microseconds_since_1970() - std::chrono::microseconds(*age).count()};
  throw UsageError(
      "--at {} is no time or position. Write one such as '2026-03-01 14:05:00+01', '10m ago', or EPOCH/FRAME/COMMIT as "
      "`fanlog tail` prints it.",
      shown(text));
}

bool has_passed(const Pause& pause, const RoleReport& sink) {
  if (pause.time) return sink.commit_time >= *pause.time;
  return pause.position &&
         std::pair(sink.position, sink.commit) > std::pair(pause.position->frame, pause.position->commit);
}

std::string whereabouts(const RoleReport& sink) {
  return fmt::format("at {}, with the commits up to {}", to_string(Position{sink.epoch, sink.position, sink.commit}),
                     format_timestamp(sink.commit_time));
}

class PauseOrder {
 public:
  // Without a `pause`, it is an order to resume.
  PauseOrder(const PauseOptions& options, std::optional<Pause> pause)
      : file_(read_topology_file(options.config)),
        client_(file_),
        cluster_(client_),
        pause_(pause),
        deadline_(Steady::now() + options.timeout) {
    look();
    find_running_topology();
    sinks_ = select_sinks(topology_, file_.topology, options.sinks);
  }

  int run() {
    for (const std::string& sink : sinks_) check_position(sink);
    for (std::string refusal = spread(); !refusal.empty(); refusal = spread()) {
      const uint64_t refused = topology_.version;
      look();
      find_running_topology();
      // A refusal is retried only if another command has taken that version number. Any other would only be repeated.
      if (topology_.version < refused || Steady::now() > deadline_) throw Error("{}", refusal);
    }
    return await_sinks();
  }

 private:
  const std::string& stream_of(const std::string& sink) const { return topology_.node(sink).stream(); }

  void look() {
    const std::vector<std::string> origins = client_.origins();
    cluster_ = ClusterStatus(client_);
    cluster_.ask(origins);
    if (cluster_.answerers().size() < origins.size()) cluster_.ask_the_unheard();
  }

  // A stopped node on this host may have been left a version that no running one knows.
  void find_running_topology() {
    topology_ = cluster_.topology();
    for (const auto& entry : file_.topology.nodes) {
      for (const char* name : {"topology", "topology.new"}) {
        try {
          const auto document = read_small_file(file_.node_dir(entry.first) / name, kMaxDocumentBytes);
          if (!document || !is_authentic(*document, file_.topology)) continue;
          if (Topology stored = read_document(*document); stored.version > topology_.version) topology_ = stored;
        } catch (const Error&) {
          continue;  // The folder may well be another user's.
        }
      }
    }
    if (topology_.version == 0) throw Error("{}", client_.explain_silence(client_.origins().front()));
  }

  // The reports of the nodes that carry the sink's stream.
  std::vector<const NodeReport*> reports_around(const std::string& sink) const {
    std::vector<const NodeReport*> reports;
    for (const auto& entry : topology_.nodes) {
      if (const NodeReport* report = cluster_.report(entry.first, stream_of(sink))) reports.push_back(report);
    }
    return reports;
  }

  void check_position(const std::string& sink) const {
    if (!pause_ || !pause_->position) return;
    bool is_known = true;
    for (const NodeReport* report : reports_around(sink)) {
      if (report->received_epoch == 0) continue;
      is_known = is_same_stream(report->received_epoch, pause_->position->epoch) &&
                 report->received >= pause_->position->frame;
      if (is_known) break;
    }
    if (is_known) return;
    throw UsageError("the stream of {} has no position {}. `fanlog tail` prints each transaction's.", sink,
                     pause_->point());
  }

  // Even an order that changes nothing makes a version, as a sink may be obeying an order that this topology lacks.
  // Returns a node's refusal, if there is one.
  std::string spread() {
    for (const std::string& sink : sinks_) {
      if (topology_.find(sink) == nullptr) throw Error("{} was removed from the topology meanwhile.", sink);
      NodeSpec& spec = topology_.nodes.at(sink);
      spec.pause = pause_;
      spec.pause_ordered_at = std::max(microseconds_since_1970(), spec.pause_ordered_at + 1);
    }
    ++topology_.version;
    const std::string document = sign_topology(topology_, client_.operator_key());
    const ControlRequest request{.kind = Kind::Activate, .id = random_id(), .document = document};
    for (const auto& [node, answer] : client_.ask_all(cluster_.answerers(), request)) {
      if (!answer.reply.error.empty()) return fmt::format("{} refuses: {}", node, answer.reply.error);
    }
    left_in_folders_ = leave_in_folders(file_, document);
    // Each sink also gets the order in a file of its own, because a later topology may replace the document in its
    // folder before a stopped sink starts.
    for (const std::string& sink : sinks_) {
      if (!left_in_folders_.contains(sink)) continue;
      real_file_system().replace_file(file_.node_dir(sink) / kPauseOrderName, document, kWorldReadable);
    }
    return "";
  }

  bool is_overruled(const std::string& sink) const {
    const Topology& running = cluster_.topology();
    const NodeSpec* spec = running.find(sink);
    return running.version >= topology_.version && spec != nullptr && spec->pause != pause_;
  }

  // Only a later commit shows a sink that it has all the earlier ones, so an idle source is made to write one.
  void ask_for_a_commit() {
    if (!pause_ || !pause_->time) return;
    for (const std::string& origin : client_.origins()) {
      if (cluster_.answered(origin)) client_.ask(origin, {.kind = Kind::Barrier, .id = random_id()});
    }
  }

  // Whether the origin is in trouble, and the sink has applied all that any node has.
  bool has_all_there_is(const std::string& sink, const RoleReport& role) const {
    const std::vector<const NodeReport*> reports = reports_around(sink);
    return std::none_of(reports.begin(), reports.end(), [&](const NodeReport* report) {
      if (report->role.state == NodeState::Unreachable) return false;
      const bool is_origin = topology_.node(report->name).role == Role::Origin;
      return report->received > role.position || (is_origin && report->role.error.empty());
    });
  }

  std::optional<bool> conclude_on_silent(const std::string& sink) {
    const auto silence = Steady::now() - last_heard_.try_emplace(sink, Steady::now()).first->second;
    const bool has_order = left_in_folders_.contains(sink);
    if (has_order && silence >= kTimeToTakeDocument && std::filesystem::exists(file_.node_dir(sink) / "topology.new")) {
      say("{} is not running. The order is in its folder, and holds from its start.", sink);
      return true;
    }
    if (silence < kTimeToShowUp) return std::nullopt;
    if (has_order) {
      remark("{} has the order, but cannot be reached to say where it is. See `fanlog status`.", sink);
      return false;
    }
    remark(
        "{} cannot be reached, and gets the order only when it connects to a parent. Run this command on its host, so "
        "that it has the order before it applies anything.",
        sink);
    return false;
  }

  bool conclude_on_paused(const std::string& sink, const RoleReport& role) const {
    if (has_passed(*pause_, role)) {
      remark("{} had already passed {}, and is paused {}. Only a restored backup of its target takes it back.", sink,
             pause_->point(), whereabouts(role));
      return false;
    }
    say("{} is paused {}. `fanlog resume {}` goes on.", sink, whereabouts(role), sink);
    if (role.tables_loading == 0) return true;
    remark("It was loading {}, whose rows are not those of that moment.", describe_load(role));
    return pause_->point().empty();
  }

  // Returns whether the sink has carried the order out, or nothing if that is not yet known.
  std::optional<bool> conclude(const std::string& sink) {
    if (!cluster_.is_reachable(sink, stream_of(sink))) return conclude_on_silent(sink);
    last_heard_.erase(sink);
    const NodeReport& report = *cluster_.report(sink, stream_of(sink));
    const RoleReport& role = report.role;
    if (is_overruled(sink)) {
      remark("Another command has changed the topology, which now lacks this order for {}. Run this again.", sink);
      return false;
    }
    const bool obeys = role.obeyed_version >= topology_.version;
    // An error that a sink reports under an earlier pause is ignored, as it clears once the sink obeys this order.
    const bool is_stale = role.state == NodeState::Paused && !obeys;
    if (report.topology_version >= topology_.version && !role.error.empty() && !is_stale) {
      remark("{} has the order, and this error: {}", sink, role.error);
      return !pause_;
    }
    if (!obeys) return std::nullopt;
    if (!pause_) {
      say("{} goes on.", sink);
    } else if (role.state == NodeState::Paused) {
      return conclude_on_paused(sink, role);
    } else if (pause_->time > microseconds_since_1970()) {
      say("{} will pause before {}.", sink, pause_->point());
    } else if (has_all_there_is(sink, role)) {
      say("{} is {}, and no node that answers has more. It pauses before {}.", sink, whereabouts(role),
          pause_->point());
    } else {
      return std::nullopt;
    }
    return true;
  }

  int await_sinks() {
    bool went_well = true;
    for (Every nudge(1s);; std::this_thread::sleep_for(50ms)) {
      look();
      std::erase_if(sinks_, [&](const std::string& sink) {
        const std::optional<bool> outcome = conclude(sink);
        went_well &= outcome.value_or(true);
        return outcome.has_value();
      });
      if (sinks_.empty()) return went_well ? 0 : 1;
      if (Steady::now() > deadline_) {
        throw Error("{} is not there yet. The order stands; run this again to wait longer, or see `fanlog status`.",
                    *sinks_.begin());
      }
      if (nudge.due()) ask_for_a_commit();
    }
  }

  const TopologyFile file_;
  ClusterClient client_;
  ClusterStatus cluster_;
  const std::optional<Pause> pause_;
  const Deadline deadline_;
  Topology topology_;
  std::set<std::string> sinks_;
  std::set<std::string> left_in_folders_;
  std::map<std::string, Steady::time_point> last_heard_;
};

}  // namespace

int pause_command(const PauseOptions& options) {
  return PauseOrder(options, options.at ? parse_pause(*options.at) : Pause()).run();
}

int resume_command(const PauseOptions& options) { return PauseOrder(options, std::nullopt).run(); }

}  // namespace fanlog
