// What the coordinator orders takes effect only when its marker comes back through the source's log, and a failover can
// lose a marker. So it works in rounds from states, such as the sinks' reports and the active topology, and never from
// messages. It remembers only what it has ordered, and forgets that whenever the source moves to another server.

#include "origin/coordinator.h"

#include <list>

#include "origin/audit/audit_planner.h"
#include "origin/notes.h"
#include "origin/order_notice.h"
#include "origin/requests.h"
#include "origin/status.h"
#include "origin/stream/live_writer.h"
#include "origin/table_reads.h"
#include "origin/writes/written_tables.h"
#include "support/log.h"
#include "support/runtime/pacing.h"
#include "support/text/some_of.h"
#include "topology/excerpt.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

// Each frame of a load or of a large transaction wakes the coordinator, so rounds need a limit.
constexpr auto kPauseBetweenRounds = 15ms;
constexpr auto kHealthInterval = 2s;
// A scan usually reads a changed table within a second.
constexpr auto kPatienceWithStaleTables = 10s;
constexpr auto kShortestSequenceInterval = 5s;
// Sequences are polled less often when there are more than this, which bounds the cost for the source.
constexpr size_t kSequencesPolledInOneSecond = 200;

class Coordinator {
 public:
  Coordinator(const OriginContext& origin, Source& source, OriginStatus& status, Requests& requests, Demotion& demotion,
              const std::stop_token& stop)
      : origin_(origin),
        source_(source),
        status_(status),
        requests_(requests),
        demotion_(demotion),
        stop_(stop),
        watch_(source.watch(origin, stop)),
        reads_(origin, source, stop) {}

  void run() {
    const std::stop_callback wake(stop_, [&] { origin_.queue.signals().wake(); });
    Backoff backoff(2s);
    while (!stop_.stop_requested()) {
      const uint64_t activity = origin_.queue.signals().activity();
      try {
        if (status_.is_capturing()) {
          make_round();
          origin_.troubles().cure(Activity::Catalog);
          backoff.reset();
        }
      } catch (Error& trouble) {
        if (stop_.stop_requested()) return;
        // The next round repeats the steps that run only now and then, so that its success covers the one that failed.
        watch_->disconnect();
        health_check_ = Every(kHealthInterval);
        trouble.add_context("the source");
        origin_.troubles().raise(Trouble::of(Activity::Catalog, "", trouble));
        rest(stop_, backoff.next());
      }
      status_.publish();
      const Instant rested_at = steady_now() + kPauseBetweenRounds;
      if (!has_work_soon()) origin_.queue.signals().await_activity(activity, 250ms);
      rest(stop_, rested_at - steady_now());
    }
  }

 private:
  // A request waits for the scan that began after it, so that it sees the DDL that came before it.
  struct WaitingRequest {
    ControlRequest request;
    SourceWatch::ScanNumber scan = 0;
  };

  // Whether work is under way whose end does not wake the coordinator, so that it has to poll.
  bool has_work_soon() const {
    return reads_.is_gathering() || !waiting_.empty() || watch_->is_busy() || !status_.is_capturing();
  }

  void make_round() {
    if (const uint64_t moves = source_.moves(); moves != std::exchange(moves_, moves)) start_on_new_server();
    for (ControlRequest& request : requests_.take_new()) {
      if (needs_notice(origin_, request)) send_notice(origin_, request, reads_.new_notice_lane());
      waiting_.push_back({std::move(request), watch_->ask_for_scan()});
    }
    if (!watch_->follow_catalog()) {
      for (WaitingRequest& waiting : waiting_) waiting.scan = watch_->ask_for_scan();
    }
    if (auto newest = origin_.live.committed_scheme(); newest != scheme_) {
      scheme_ = std::move(newest);
      sent_sequences_.clear();
      show_unwritable_source();
    }
    if (health_check_.due()) show_health();
    show_stale_tables();
    // Nothing is served until the stream has the whole catalog. A sink that joined earlier would look current while it
    // lacked tables.
    if (!watch_->has_settled(1) || scheme_->stale.contains(SchemeChange::kUnknownTables)) return;
    watch_->follow_rules(scheme_);
    serve();
  }

  // The order matters: a barrier comes after all that was due when it was asked for.
  void serve() {
    const std::vector<NodeReport> reports = origin_.node.reports(origin_.stream);
    const auto has_ready_request = [&] { return !waiting_.empty() && watch_->has_settled(waiting_.front().scan); };
    order_activation();
    order_joins(reports);
    if (steady_now() >= sequence_poll_at_ || has_ready_request()) order_sequences();
    for (; has_ready_request(); waiting_.pop_front()) order_request(waiting_.front().request);
    reads_.start_load(reports, *scheme_, *watch_);
    reads_.start_audit(reports);
    origin_.troubles().keep_only(Activity::Audit, [&](const std::string&) { return wants_audit(reports); });
  }

  void start_on_new_server() {
    watch_->disconnect();
    watch_->start_over();
    joins_ = {};
    waiting_.clear();
    requests_.retry_unanswered();
    ordered_version_ = 0;
    served_joins_.clear();
    sent_sequences_.clear();
  }

  void show_health() {
    SourceHealth health = watch_->inspect();
    if (OriginNotes(origin_.folder).is_closed()) {
      health.warnings.push_back(
          fmt::format("the source is read-only for a role swap. If that was interrupted, run `fanlog promote` again; "
                      "or call it off with `fanlog promote {}`",
                      origin_.name));
    }
    status_.set_retained_log(health.retained_log);
    status_.set_warnings(std::move(health.warnings));
  }

  // The topology file cannot refuse `writes` if a variable hides the source's kind.
  void show_unwritable_source() {
    constexpr const char* kSubject = "unwritable source";
    if (source_.traits().takes_writes || !has_writing_sink(scheme_->topology, origin_.stream)) {
      return origin_.troubles().cure(Activity::Writes, kSubject);
    }
    origin_.troubles().raise({Activity::Writes, kSubject, Severity::Error,
                              "this kind of source takes no writes from sinks",
                              "Take `writes` out of the topology file, and run `fanlog activate`"});
  }

  // The rows of a stale table are not sent, so its copies are frozen until a scan has described it.
  void show_stale_tables() {
    constexpr const char* kSubject = "stale tables";
    if (scheme_->stale.empty()) return origin_.troubles().cure(Activity::Catalog, kSubject);
    if (!stale_check_.due()) return;
    std::vector<std::string> names;
    for (const TableId id : scheme_->stale) {
      if (const Table* table = scheme_->catalog.table(id)) names.push_back(table->name.text());
    }
    const std::string cause = fmt::format("the origin has yet to read the definition of {}, and sends no rows of it",
                                          names.empty() ? "every table" : some_of(names));
    origin_.troubles().raise({Activity::Catalog, kSubject, Severity::Error, cause}, kPatienceWithStaleTables);
  }

  PendingMarker order(Markers::Action action) { return origin_.markers.order(*watch_, std::move(action)); }

  void order_activation() {
    const std::shared_ptr<const ActiveTopology> active = origin_.node.active_topology();
    const uint64_t version = active->topology.version;
    if (version <= std::max(scheme_->topology.version, ordered_version_)) return;
    if (active->topology.find(origin_.name) == nullptr) return;
    order([active, &node = origin_.node](LiveWriter& live) {
      // A node that reads only the oldest frame format knows no excerpts either.
      const bool goes_whole = node.frame_format(live.stream()) == kOldestFrameFormat;
      // A sink that has run version 0.1.0 has stored its definitions without their foreign keys and sequences.
      SchemeChange keys{.change = definitions_that_follow(live.scheme().catalog, active->topology)};
      for (const DefinitionPtr& table : written_tables(live.scheme().catalog, active->topology, live.stream())) {
        if (std::ranges::count(keys.change.defined, table->key, &Definition::key) == 0) {
          keys.change.defined.push_back(*table);
        }
      }
      if (!keys.change.empty()) live.announce(keys);
      live.announce(goes_whole ? Activation{active->document}
                               : activation_after(live.scheme().topology, active->document));
      live.follow_mask_key();
      log::info("topology {} is in the stream", active->topology.version);
    });
    ordered_version_ = version;
  }

  void order_joins(const std::vector<NodeReport>& reports) {
    if (joins_.is_under_way() || steady_now() < next_joins_at_) return;
    std::map<std::string, uint64_t> requests;
    std::set<SinkId> joining;
    for (const NodeReport& report : reports) {
      if (report.role.join_request == 0 || scheme_->topology.find(report.name) == nullptr) continue;
      requests[report.name] = report.role.join_request;
      if (served_joins_[report.name] != report.role.join_request) joining.insert(sink_id(report.name));
    }
    if (joining.empty()) return;
    SequenceValues sequences;
    for (const auto& [key, sequence] : sent_sequences_) sequences.values.push_back(sequence);
    joins_ = order([audience = Audience(joining.begin(), joining.end()), sequences](LiveWriter& live) {
      live.announce(live.scheme().full_scheme_for(audience), audience);
      if (!sequences.values.empty()) live.announce(sequences, audience);
    });
    served_joins_ = std::move(requests);
    next_joins_at_ = steady_now() + FleetPace(scheme_->topology, origin_.stream).interval(joining.size());
  }

  void order_sequences() {
    std::map<std::string, SequenceValue> present;
    SequenceValues changed;
    for (const SequenceValue& sequence : watch_->read_sequences()) {
      const auto sent = sent_sequences_.find(sequence.key);
      if (sent == sent_sequences_.end() || sent->second != sequence) changed.values.push_back(sequence);
      present.emplace(sequence.key, sequence);
    }
    if (!changed.values.empty()) order([changed](LiveWriter& live) { live.announce(changed); });
    sequence_poll_at_ = steady_now() + std::max(kShortestSequenceInterval,
                                                std::chrono::seconds(present.size() / kSequencesPolledInOneSecond));
    sent_sequences_ = std::move(present);
  }

  // The actions may run after the coordinator has ended, so they do not refer to it.
  void order_request(const ControlRequest& request) {
    if (request.kind == ControlRequest::Kind::Close) {
      order([&demotion = demotion_, request](LiveWriter& live) { demotion.hand_over(request, live); });
      return;
    }
    order([&requests = requests_, &origin = origin_, request](LiveWriter& live) {
      requests.carry_out(request, live, origin.epoch());
    });
    if (request.kind != ControlRequest::Kind::Barrier) sent_sequences_.clear();
  }

  const OriginContext& origin_;
  Source& source_;
  OriginStatus& status_;
  Requests& requests_;
  Demotion& demotion_;
  const std::stop_token stop_;
  const std::unique_ptr<SourceWatch> watch_;
  // The committed scheme as of this round.
  std::shared_ptr<const StreamScheme> scheme_;
  uint64_t moves_ = 0;
  std::list<WaitingRequest> waiting_;
  uint64_t ordered_version_ = 0;
  PendingMarker joins_;
  Instant next_joins_at_;
  std::map<std::string, uint64_t> served_joins_;
  // It is cleared whenever a sink that has joined may lack the values, which has them all sent again.
  std::map<std::string, SequenceValue> sent_sequences_;
  Instant sequence_poll_at_;
  Every health_check_{kHealthInterval};
  Every stale_check_{1s};
  TableReads reads_;
};

}  // namespace

void run_coordinator(const OriginContext& origin, Source& source, OriginStatus& status, Requests& requests,
                     Demotion& demotion, const std::stop_token& stop) {
  Coordinator(origin, source, status, requests, demotion, stop).run();
}

}  // namespace fanlog
