#include "origin/postgres/coordinator.h"

#include <list>
#include <thread>

#include "origin/postgres/auditor.h"
#include "origin/postgres/catalog/capture.h"
#include "origin/postgres/catalog_watch.h"
#include "origin/postgres/continuity.h"
#include "origin/postgres/loader.h"
#include "origin/postgres/promotion/demote.h"
#include "origin/postgres/publisher.h"
#include "origin/postgres/wal_retention.h"
#include "support/log.h"
#include "support/pacing.h"
#include "support/text.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostLoadsAtOnce = 4;
constexpr size_t kMostAuditsAtOnce = 2;
constexpr auto kInspectionInterval = 5s;
constexpr auto kShortestSequenceInterval = 5s;
// Bounds what a source with thousands of sequences spends on being polled.
constexpr size_t kSequencesPolledInOneSecond = 200;

// Set while a marker is under way, so that its work is not ordered twice.
using Pending = std::shared_ptr<std::atomic<bool>>;

class Coordinator {
 public:
  Coordinator(OriginShared& shared, std::stop_token stop)
      : shared_(shared), stop_(std::move(stop)), watch_(shared), publisher_(shared) {}

  void disconnect() { source_.reset(); }

  void make_round() {
    if (const uint64_t moves = shared_.server.moves(); moves != std::exchange(moves_, moves)) start_on_new_server();
    if (!source_) source_ = shared_.connect_with_timeouts(stop_);
    for (ControlRequest& request : shared_.requests.take_new()) {
      waiting_.push_back({std::move(request), watch_.ask()});
      inspection_ = Every(kInspectionInterval);
    }
    if (inspection_.due()) inspect_source();
    watch_.step(*source_);
    if (auto newest = shared_.live.committed_scheme(); newest != scheme_) {
      scheme_ = std::move(newest);
      sent_sequences_.clear();
    }
    if (budget_check_.due()) publish_warnings();
    // A sink that joined a stream with half of its catalog would look current without the other tables.
    if (!watch_.has_settled(1) || scheme_->stale.contains(StreamScheme::kUnknownTables)) return;
    publisher_.take(watch_.take_news());
    publisher_.step(*source_, scheme_);
    serve();
  }

  // Whether it has work under way that wakes nobody when it ends.
  bool is_awaiting_markers() const { return !waiting_.empty() || watch_.is_under_way() || publisher_.is_under_way(); }

 private:
  struct Read {
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  // A request waits for the scan that began after it.
  struct Waiting {
    ControlRequest request;
    uint64_t scan = 0;
  };

  // The order matters: a barrier comes after all that was due when it was asked for.
  void serve() {
    const std::vector<NodeReport> reports = shared_.node.reports(shared_.stream);
    const auto has_ready_request = [&] { return !waiting_.empty() && watch_.has_settled(waiting_.front().scan); };
    order_activation();
    order_joins(reports);
    if (std::chrono::steady_clock::now() >= sequence_poll_at_ || has_ready_request()) order_sequences();
    for (; has_ready_request(); waiting_.pop_front()) order_request(waiting_.front().request);
    start_load(reports);
    start_audit(reports);
  }

  // The markers that were under way may have been lost with the old one.
  void start_on_new_server() {
    disconnect();
    joins_ = republication_ = nullptr;
    watch_.start_over();
    publisher_.start_over();
    waiting_.clear();
    shared_.requests.retry_unanswered();
    ordered_version_ = 0;
    served_joins_.clear();
    sent_sequences_.clear();
  }

  void publish_warnings() {
    std::vector<std::string> warnings = publisher_.warnings();
    if (std::string retained = log_budget_.inspect(*source_, shared_.slot); !retained.empty())
      warnings.push_back(retained);
    if (std::string awaited = awaited_standbys(*source_); !awaited.empty()) warnings.push_back(awaited);
    if (const std::string locked = watch_.hindrance(*source_); !locked.empty()) {
      warnings.push_back(
          fmt::format("new sinks, orders and `fanlog wait` may be held up until DDL lets go of {}", locked));
    }
    if (SourceNotes(shared_.folder).is_closed()) {
      warnings.push_back(
          fmt::format("the source is read-only for a role swap. If that was interrupted, run `fanlog promote` again; "
                      "or call it off "
                      "with `fanlog promote {}`",
                      shared_.name));
    }
    shared_.status.set_retained_log(log_budget_.retained());
    shared_.status.set_warnings(std::move(warnings));
  }

  void order(Markers::Action action) { shared_.order(*source_, std::move(action)); }

  Pending order_once(const Markers::Action& action) {
    auto pending = std::make_shared<std::atomic<bool>>(true);
    order([action, pending](LiveWriter& live) {
      action(live);
      *pending = false;
    });
    return pending;
  }

  static bool is_under_way(const Pending& pending) { return pending && *pending; }

  // The log is decoded with the publication of its time, so one that was altered and put right has still lost changes.
  void inspect_publication() {
    const std::string present = publication_version(*source_, shared_.slot);
    if (present.empty()) {
      inspection_ = Every(kInspectionInterval);
      throw Error(
          "the publication {0} was altered, so changes are missing. Run ALTER PUBLICATION {0} SET (publish = "
          "'insert, update, delete, truncate', publish_via_partition_root = false); every sink then loads its "
          "tables again",
          shared_.slot);
    }
    const SourceNotes notes(shared_.folder);
    if (is_under_way(republication_) || notes.publication_version() == present) return;
    republication_ = order_once([notes, present](LiveWriter& live) {
      log::warning("the publication was altered for a time, so every sink loads its tables again");
      live.announce(live.scheme().mark_all_stale());
      live.sync();
      notes.set_publication_version(present);
    });
  }

  void inspect_source() {
    inspect_publication();
    const catalog::Installation found = catalog::find_installation(*source_);
    const bool should_poll =
        shared_.ddl == DdlCapture::Poll || (shared_.ddl == DdlCapture::Auto && !found.has_triggers);
    if (!found.has_functions || (!shared_.polls && !found.has_triggers)) {
      log::warning("Fanlog's event triggers or functions on the source are missing or disabled: installing them");
      shared_.polls = prepare_capture(*source_, shared_.name, shared_.ddl);
    } else if (should_poll != shared_.polls) {
      shared_.polls = should_poll;
    } else if (polls_.value_or(shared_.polls) == shared_.polls) {
      polls_ = shared_.polls;
      return;
    }
    polls_ = shared_.polls;
    watch_.start_over();
    publisher_.start_over();
    for (Waiting& waiting : waiting_) waiting.scan = watch_.ask();
  }

  void order_activation() {
    const std::shared_ptr<const ActiveTopology> active_topology = shared_.node.active_topology();
    const uint64_t version = active_topology->topology.version;
    if (version <= std::max(scheme_->topology.version, ordered_version_)) return;
    if (active_topology->topology.find(shared_.name) == nullptr) return;
    order([active_topology](LiveWriter& live) {
      live.announce(Activation{active_topology->document});
      log::info("scheme version {} is in the stream", active_topology->topology.version);
    });
    ordered_version_ = version;
  }

  void order_joins(const std::vector<NodeReport>& reports) {
    if (is_under_way(joins_)) return;
    std::map<std::string, uint64_t> requests;
    std::set<SinkId> joining;
    for (const NodeReport& report : reports) {
      if (report.role.join_request == 0 || scheme_->topology.find(report.name) == nullptr) continue;
      requests[report.name] = report.role.join_request;
      if (served_joins_[report.name] != report.role.join_request) joining.insert(sink_id(report.name));
    }
    if (joining.empty()) return;
    joins_ = order_once([audience = Audience(joining.begin(), joining.end())](LiveWriter& live) {
      live.announce(FullScheme{live.scheme().catalog.restate(), live.scheme().document}, audience);
    });
    served_joins_ = std::move(requests);
    sent_sequences_.clear();
  }

  void order_sequences() {
    std::map<std::string, SequenceValue> now;
    SequenceValues changed;
    if (!ids_) ids_.emplace(scheme_->source_ids);
    for (SequenceValue& sequence : catalog::read_sequences(*source_)) {
      sequence.key = ids_->key(sequence.key);
      const auto sent = sent_sequences_.find(sequence.key);
      if (sent == sent_sequences_.end() || sent->second != sequence) changed.values.push_back(sequence);
      now.emplace(sequence.key, sequence);
    }
    if (!changed.values.empty()) order([changed](LiveWriter& live) { live.announce(changed); });
    sequence_poll_at_ =
        std::chrono::steady_clock::now() +
        std::max(kShortestSequenceInterval, std::chrono::seconds(now.size() / kSequencesPolledInOneSecond));
    sent_sequences_ = std::move(now);
  }

  void order_request(const ControlRequest& request) {
    if (request.kind == ControlRequest::Kind::Close) {
      return order([&shared = shared_, request](LiveWriter&) { hand_over(shared, request); });
    }
    order([&shared = shared_, request](LiveWriter& live) { shared.requests.carry_out(request, live, shared.epoch()); });
    if (request.kind != ControlRequest::Kind::Barrier) sent_sequences_.clear();
  }

  void start_load(const std::vector<NodeReport>& reports) {
    loads_.remove_if([](const Read& load) { return load.done.load(); });
    if (loads_.size() >= kMostLoadsAtOnce) return;
    std::vector<LoadJob> jobs = shared_.planner.plan(reports, *scheme_, std::chrono::steady_clock::now());
    std::erase_if(jobs, [&](const LoadJob& job) {
      const bool waits = publisher_.withholds(scheme_->catalog.table(job.table)->source_id);
      if (waits) shared_.planner.give_back(job);
      return waits;
    });
    if (jobs.empty()) return;
    const std::vector<LaneId> lanes = shared_.queue.side_lanes();
    last_lane_ = std::max(
        {last_lane_ + 1, static_cast<LaneId>(microseconds_since_1970()), lanes.empty() ? LaneId() : lanes.back() + 1});
    start(loads_, [this, lane = last_lane_, planned = std::move(jobs)] { run_load(shared_, lane, planned, stop_); });
  }

  void start_audit(const std::vector<NodeReport>& reports) {
    audits_.remove_if([](const Read& audit) { return audit.done.load(); });
    if (audits_.size() >= kMostAuditsAtOnce) return;
    std::vector<AuditJob> jobs = shared_.audit_planner.plan(reports, std::chrono::steady_clock::now());
    if (!jobs.empty()) start(audits_, [this, planned = std::move(jobs)] { run_audit(shared_, planned, stop_); });
  }

  static void start(std::list<Read>& reads, const std::function<void()>& work) {
    Read& read = reads.emplace_back();
    read.thread = std::jthread([&read, work] {
      log::or_die(work);
      read.done = true;
    });
  }

  OriginShared& shared_;
  std::stop_token stop_;
  std::optional<pg::Connection> source_;
  std::shared_ptr<const StreamScheme> scheme_;
  // They stay the same for as long as the origin captures.
  std::optional<catalog::IdMap> ids_;
  CatalogWatch watch_;
  Publisher publisher_;
  // As of the last inspection.
  std::optional<bool> polls_;
  std::list<Waiting> waiting_;
  uint64_t ordered_version_ = 0;
  uint64_t moves_ = 0;
  Pending joins_;
  Pending republication_;
  std::map<std::string, uint64_t> served_joins_;
  std::map<std::string, SequenceValue> sent_sequences_;
  Every inspection_{kInspectionInterval};
  std::chrono::steady_clock::time_point sequence_poll_at_;
  LaneId last_lane_ = 0;
  WalRetention log_budget_;
  Every budget_check_{2s};
  // Last, so that their threads end before what they use.
  std::list<Read> loads_;
  std::list<Read> audits_;
};

}  // namespace

void run_coordinator(OriginShared& shared, const std::stop_token& stop) {
  const std::stop_callback wake(stop, [&] { shared.queue.wake(); });
  Coordinator coordinator(shared, stop);
  Backoff backoff(2s);
  while (!stop.stop_requested()) {
    const uint64_t activity = shared.queue.activity();
    try {
      if (shared.status.is_capturing()) coordinator.make_round();
      shared.status.clear_trouble(OriginStatus::Job::Coordinator);
      backoff.reset();
    } catch (const Error& trouble) {
      if (stop.stop_requested()) return;
      coordinator.disconnect();
      shared.status.set_trouble(OriginStatus::Job::Coordinator, fmt::format("the source: {}", trouble.what()), false);
      rest(stop, backoff.next());
    }
    shared.status.publish();
    // Every frame counts as activity, so this bounds the rounds of a busy origin.
    rest(stop, 15ms);
    const bool soon =
        shared.planner.is_gathering() || coordinator.is_awaiting_markers() || !shared.status.is_capturing();
    if (!soon) shared.queue.await_activity(activity, 250ms);
  }
}

}  // namespace fanlog
