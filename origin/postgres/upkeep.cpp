#include "origin/postgres/upkeep.h"

#include <list>
#include <thread>

#include "origin/postgres/auditor.h"
#include "origin/postgres/catalog/capture.h"
#include "origin/postgres/continuity.h"
#include "origin/postgres/handover.h"
#include "origin/postgres/loader.h"
#include "origin/postgres/log_budget.h"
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

class Upkeep {
 public:
  Upkeep(OriginShared& shared, std::stop_token stop)
      : shared_(shared), stop_(std::move(stop)), routing_(shared.stream) {}

  void disconnect() { source_.reset(); }

  void make_round() {
    if (const uint64_t moves = shared_.server.moves(); moves != std::exchange(moves_, moves)) start_on_new_server();
    if (!source_) source_ = shared_.connect_on_a_leash(stop_);
    if (auto newest = shared_.live.committed_scheme(); newest != scheme_) {
      scheme_ = std::move(newest);
      routed_ = false;
      sent_sequences_.clear();
    }
    if (budget_check_.due()) publish_warnings();
    const std::vector<ControlRequest> requests = shared_.requests.take_new();
    try {
      if (inspection_.due() || !requests.empty()) inspect_source();
      if (!scheme_->in_doubt && !missed_ddl_) return serve(requests);
      order_whole_catalog();
    } catch (const Error&) {
      put_off(requests);
      throw;
    }
    put_off(requests);
  }

 private:
  struct Read {
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  // The order matters: a barrier comes after all that was due when it was asked for.
  void serve(const std::vector<ControlRequest>& requests) {
    catalog_hindrance_.clear();
    const std::vector<NodeReport> reports = shared_.node.reports(shared_.stream);
    order_activation();
    log_old_rows();
    order_joins(reports);
    if (std::chrono::steady_clock::now() >= sequence_poll_at_ || !requests.empty()) order_sequences();
    for (const ControlRequest& request : requests) order_request(request);
    start_load(reports);
    start_audit(reports);
  }

  // The markers that were under way may have been lost with the old one.
  void start_on_new_server() {
    disconnect();
    whole_catalog_ = joins_ = republication_ = nullptr;
    shared_.requests.retry_unanswered();
    ordered_version_ = 0;
    served_joins_.clear();
    sent_sequences_.clear();
  }

  void publish_warnings() {
    std::vector<std::string> warnings;
    if (std::string retained = log_budget_.inspect(*source_, shared_.slot); !retained.empty())
      warnings.push_back(retained);
    if (std::string awaited = awaited_standbys(*source_); !awaited.empty()) warnings.push_back(awaited);
    if (!catalog_hindrance_.empty()) {
      warnings.push_back(
          fmt::format("loads, orders and `fanlog wait` are held up until the source's catalog can be read, "
                      "which waits for {}",
                      catalog_hindrance_));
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

  void put_off(const std::vector<ControlRequest>& requests) {
    for (const ControlRequest& request : requests) shared_.requests.retry(request.id);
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
      live.announce(live.scheme().doubt_all());
      live.sync();
      notes.set_publication_version(present);
    });
  }

  void inspect_source() {
    inspect_publication();
    if (catalog::is_installed(*source_)) return;
    log::warning("Fanlog's event triggers on the source are missing, disabled or of another version: installing them");
    catalog::install(*source_);
    missed_ddl_ = true;
  }

  void order_whole_catalog() {
    if (is_under_way(whole_catalog_) || scheme_ != shared_.live.committed_scheme()) return;
    const std::vector<std::string> busy = catalog::give_identities(*source_);
    catalog_hindrance_ = busy.empty() ? "open transactions with DDL to end" : "a lock on " + join(busy, ", ");
    if (!busy.empty() || !catalog::record_whole_catalog(*source_)) return;
    catalog_hindrance_.clear();
    missed_ddl_ = false;
    whole_catalog_ = order_once([](LiveWriter& live) { live.lane().mark(); });
  }

  void order_activation() {
    const std::shared_ptr<const GoverningTopology> governing = shared_.node.governing();
    const uint64_t version = governing->topology.version;
    if (version <= std::max(scheme_->topology.version, ordered_version_)) return;
    if (governing->topology.find(shared_.name) == nullptr) return;
    order([governing](LiveWriter& live) {
      live.announce(Activation{governing->document});
      log::info("scheme version {} is in the stream", governing->topology.version);
    });
    ordered_version_ = version;
  }

  void log_old_rows() {
    if (!routed_) {
      routing_.update(*scheme_);
      awaiting_old_rows_ = routing_.awaiting_old_rows();
      routed_ = true;
    }
    if (awaiting_old_rows_.empty() || !lock_attempt_.due()) return;
    std::erase_if(awaiting_old_rows_, [&](const DefinitionPtr& definition) {
      if (!catalog::log_old_rows(*source_, *definition->table)) return false;
      log::info("set the replica identity of {} to FULL, as a rule needs its old rows", definition->table->name.text());
      return true;
    });
  }

  void order_joins(const std::vector<NodeReport>& reports) {
    if (is_under_way(joins_)) return;
    std::map<std::string, uint64_t> wishes;
    std::set<SinkId> joining;
    for (const NodeReport& report : reports) {
      if (report.role.join_wish == 0 || scheme_->topology.find(report.name) == nullptr) continue;
      wishes[report.name] = report.role.join_wish;
      if (served_joins_[report.name] != report.role.join_wish) joining.insert(sink_id(report.name));
    }
    if (joining.empty()) return;
    joins_ = order_once([audience = Audience(joining.begin(), joining.end())](LiveWriter& live) {
      live.announce(Restatement{live.scheme().catalog.restate(), live.scheme().document}, audience);
    });
    served_joins_ = std::move(wishes);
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
    if (jobs.empty()) return;
    const std::vector<LaneId> lanes = shared_.queue.side_lanes();
    last_lane_ = std::max(
        {last_lane_ + 1, static_cast<LaneId>(microseconds_since_1970()), lanes.empty() ? 0 : lanes.back() + 1});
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
  Routing routing_;
  bool routed_ = false;
  std::vector<DefinitionPtr> awaiting_old_rows_;
  bool missed_ddl_ = false;
  std::string catalog_hindrance_;
  uint64_t ordered_version_ = 0;
  uint64_t moves_ = 0;
  Pending whole_catalog_;
  Pending joins_;
  Pending republication_;
  std::map<std::string, uint64_t> served_joins_;
  std::map<std::string, SequenceValue> sent_sequences_;
  Every inspection_{kInspectionInterval};
  std::chrono::steady_clock::time_point sequence_poll_at_;
  Every lock_attempt_{500ms};
  LaneId last_lane_ = 0;
  LogBudget log_budget_;
  Every budget_check_{2s};
  // Last, so that their threads end before what they use.
  std::list<Read> loads_;
  std::list<Read> audits_;
};

}  // namespace

void run_upkeep(OriginShared& shared, const std::stop_token& stop) {
  const std::stop_callback wake(stop, [&] { shared.queue.wake(); });
  Upkeep upkeep(shared, stop);
  Backoff backoff(2s);
  while (!stop.stop_requested()) {
    const uint64_t activity = shared.queue.activity();
    try {
      if (shared.status.is_capturing()) upkeep.make_round();
      shared.status.clear_trouble(OriginStatus::Job::Upkeep);
      backoff.reset();
    } catch (const Error& trouble) {
      if (stop.stop_requested()) return;
      upkeep.disconnect();
      shared.status.set_trouble(OriginStatus::Job::Upkeep, fmt::format("the source: {}", trouble.what()), false);
      rest(stop, backoff.next());
    }
    shared.status.publish();
    // Every frame counts as activity, so this bounds the rounds of a busy origin.
    rest(stop, 15ms);
    const bool soon = shared.planner.is_gathering() || !shared.status.is_capturing();
    if (!soon) shared.queue.await_activity(activity, 250ms);
  }
}

}  // namespace fanlog
