#include "sink/sink.h"

#include "sink/live_applier.h"
#include "sink/live_lane.h"
#include "sink/load_merger.h"
#include "sink/load_receiver.h"
#include "support/log.h"
#include "support/text.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr double kLagOfCatchingUp = 2;
// Parents may all say no for a moment while a new topology spreads.
constexpr auto kPatienceWithGap = 3s;

class Sink {
 public:
  Sink(Node& node, std::string name, std::stop_token stop)
      : node_(node),
        name_(std::move(name)),
        stream_(node.governing()->topology.node(name_).parents.begin()->first),
        queue_(node.queue(stream_)),
        stop_(std::move(stop)) {}

  void run(const std::string& url, const OpenTarget& open) {
    const std::stop_callback wake(stop_, [&] { queue_.wake(); });
    while (!stop_.stop_requested()) {
      try {
        Replica replica(open({url, name_, [this] { return stop_.stop_requested(); }}), name_, stream_);
        apply(replica);
      } catch (const Rollback&) {
        continue;
      } catch (const Unavailable& trouble) {
        report_trouble(NodeState::CatchingUp, fmt::format("the target is unavailable: {}", trouble.what()));
        rest(stop_, backoff_.next());
      } catch (const Gap& gap) {
        halt(gap.what());
      } catch (const Error& refusal) {
        halt(fmt::format(
            "at position {0}: {1}. The sink tries again by itself once the cause is gone; `fanlog reload {2}` "
            "loads the target again instead",
            to_string({report_.epoch, report_.position}), refusal.what(), name_));
      }
    }
  }

 private:
  void apply(Replica& replica) {
    LiveApplier live(replica, queue_, name_, memory_);
    LoadReceiver loads(replica, queue_, sink_id(name_));
    prepare(replica, live);
    Every flush(1s);
    Every publication(200ms);
    while (!stop_.stop_requested()) {
      const uint64_t activity = queue_.activity();
      const bool applied = live.work();
      const bool loaded = live.has_joined() && !live.in_pieces() && work_on_loads(replica, loads);
      const bool awaited = live.passed_marker() || loaded;
      if (!live.in_pieces()) {
        if (flush.due() || (awaited && replica.loads().empty())) release(replica, live, loads);
        trouble_.clear();
        backoff_.reset();
      }
      if (trouble_.empty() && (publication.due() || awaited || !applied || !replica.loads().empty())) {
        publish(replica, live, loads, awaited);
      }
      if (applied || loaded) continue;
      watch_for_gap(live);
      queue_.await_activity(activity, 250ms);
    }
    if (!live.in_pieces()) replica.flush();
  }

  void prepare(Replica& replica, const LiveApplier& live) {
    describe_progress(replica);
    if (!live.has_joined()) return queue_.start_at(std::nullopt);
    if (!gap_.empty()) throw Gap(name_, gap_);
    queue_.start_at(replica.oldest_needed_frame());
    if (ordered_tables_.empty()) return;
    replica.reload(ordered_tables_);
    replica.commit();
    ordered_tables_.clear();
  }

  bool work_on_loads(Replica& replica, LoadReceiver& loads) {
    const bool received = loads.work();
    const std::vector<TableId> ready = loads.ready_to_merge();
    const std::optional<LaneState> lane = queue_.state(kLiveLane);
    if (ready.empty() || !lane || lane->next < replica.progress()->position.frame) return received;
    merge_loads(replica, queue_, sink_id(name_), ready);
    return true;
  }

  // The queue keeps what a crash of the target could undo, and what loads have yet to merge.
  void release(Replica& replica, const LiveApplier& live, LoadReceiver& loads) {
    if (!live.has_joined()) return queue_.release(kLiveLane, *memory_.join_from);
    replica.flush();
    queue_.release(kLiveLane, replica.oldest_needed_frame());
    loads.release_lanes();
  }

  void watch_for_gap(const LiveApplier& live) {
    const std::string gap = queue_.gap();
    if (gap.empty()) gap_since_.reset();
    if (!gap.empty() && !gap_since_) gap_since_ = Clock::now();
    if (!gap_since_ || Clock::now() - *gap_since_ < kPatienceWithGap) return;
    // Only frames from the stream's head can bring a restatement or the order to reload.
    queue_.start_over();
    gap_since_.reset();
    memory_ = {};
    order_cursor_ = 0;
    if (live.has_joined()) gap_ = gap;
    throw Rollback();
  }

  void describe_progress(const Replica& replica) {
    const Progress progress = replica.progress().value_or(Progress());
    report_ = {.scheme_version = replica.scheme_version(),
               .epoch = progress.position.epoch,
               .position = progress.position.frame,
               .total_bytes = progress.total_bytes,
               .total_changes = progress.total_changes,
               .commit_time = progress.commit_time};
  }

  uint64_t join_wish() {
    if (Clock::now() >= next_join_wish_) {
      join_wish_ = random_id();
      next_join_wish_ = Clock::now() + 1s + join_backoff_.next() * 10;
    }
    return join_wish_;
  }

  void publish(const Replica& replica, const LiveApplier& live, const LoadReceiver& loads, bool urgent) {
    const NodeState before = report_.state;
    describe_progress(replica);
    if (live.has_backlog() && live.batch_time() != 0) report_.lag_seconds = seconds_since(live.batch_time());
    if (!live.has_joined()) {
      report_.join_wish = join_wish();
    } else if (live.in_pieces()) {
      // The open transaction's loads and scheme are not yet real.
      report_.state = before == NodeState::Loading ? before : NodeState::CatchingUp;
      report_.tables_loading = static_cast<uint32_t>(replica.loads().size());
    } else {
      loads.describe(report_);
      if (!replica.problems().empty()) report_.error = join(replica.problems(), "; ");
      report_.state = report_.lag_seconds > kLagOfCatchingUp ? NodeState::CatchingUp : NodeState::Streaming;
      if (report_.tables_loading > 0) report_.state = NodeState::Loading;
      if (!report_.error.empty()) report_.state = NodeState::Halted;
      if (report_.error != std::exchange(logged_problem_, report_.error) && !report_.error.empty()) {
        log::error("{}", report_.error);
      }
    }
    node_.publish(stream_, report_, urgent || report_.state != before);
  }

  void report_trouble(NodeState state, const std::string& trouble) {
    if (stop_.stop_requested()) return;
    if (trouble != std::exchange(trouble_, trouble)) {
      log::write(state == NodeState::Halted ? log::Level::Error : log::Level::Warning, trouble);
    }
    report_.state = report_.epoch == 0 && state != NodeState::Halted ? NodeState::Starting : state;
    report_.error = trouble;
    report_.join_wish = 0;
    report_.load_wishes.clear();
    node_.publish(stream_, report_, true);
  }

  // Waits until it is time to try again, or until the operator orders a reload.
  void halt(const std::string& reason) {
    report_trouble(NodeState::Halted, reason);
    const std::optional<Frame> newest = queue_.newest(kLiveLane);
    if (newest && newest->header().epoch == report_.epoch) order_cursor_ = std::max(order_cursor_, report_.position);
    if (memory_.join_from) order_cursor_ = std::max(order_cursor_, *memory_.join_from + 1);
    const auto deadline = Clock::now() + backoff_.next();
    do {
      const ReloadOrders orders = find_reload_orders(queue_, sink_id(name_), order_cursor_);
      ordered_tables_.insert(ordered_tables_.end(), orders.tables.begin(), orders.tables.end());
      if (orders.whole) {
        memory_ = {.join_from = orders.whole};
        gap_.clear();
      }
      if (!orders.empty()) return;
    } while (rest(stop_, 50ms) && Clock::now() < deadline);
  }

  Node& node_;
  std::string name_;
  std::string stream_;
  StreamQueue& queue_;
  std::stop_token stop_;

  ApplyMemory memory_;
  RoleReport report_;
  std::string trouble_;
  std::string logged_problem_;
  Backoff backoff_{3s};

  uint64_t join_wish_ = 0;
  Clock::time_point next_join_wish_;
  Backoff join_backoff_{3s};

  std::optional<Clock::time_point> gap_since_;
  std::string gap_;
  FrameNumber order_cursor_ = 0;
  std::vector<TableId> ordered_tables_;
};

}  // namespace

void run_sink(Node& node, const std::string& name, const std::string& url, const OpenTarget& open,
              const std::stop_token& stop) {
  Sink(node, name, stop).run(url, open);
}

}  // namespace fanlog
