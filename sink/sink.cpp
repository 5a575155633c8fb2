#include "sink/sink.h"

#include "relay/queue/record.h"
#include "scheme/frames/epoch.h"
#include "sink/apply/live_lane.h"
#include "sink/load/load_merger.h"
#include "sink/reporter.h"
#include "support/log.h"
#include "topology/settings/database.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Parents may all say no for a moment while a new topology spreads.
constexpr auto kPatienceWithGap = 3s;
// A halted sink spends at most about this share of its time on trying again.
constexpr int kPausePerTry = 4;
constexpr std::chrono::milliseconds kLongestPause = 60s;

bool names_a_command(const Error& trouble) {
  return std::string_view(trouble.what()).find("`fanlog ") != std::string_view::npos;
}

class Sink {
 public:
  Sink(Node& node, const SinkOptions& options, std::stop_token stop)
      : node_(node),
        options_(options),
        name_(options.name),
        stream_(node.active_topology()->topology.node(name_).parents.begin()->first),
        queue_(node.queue(stream_)),
        stop_(std::move(stop)),
        recipient_(name_, [&node] { return node.key(); }),
        reporter_(node, stream_) {}

  void run() {
    const std::stop_callback wake(stop_, [&] { queue_.wake(); });
    while (!stop_.stop_requested()) {
      try {
        last_success_ = Clock::now();
        TargetState target_state(options_.open({options_.url, name_, [this] { return stop_.stop_requested(); }}), name_,
                                 stream_);
        try {
          follow(target_state);
        } catch (...) {
          reporter_.note_progress(target_state);
          needed_ = std::min(target_state.committed_progress().oldest_open, target_state.oldest_needed_frame());
          throw;
        }
      } catch (const Rollback&) {
        continue;
      } catch (const TableRefused& refused) {
        audit_memory_.trails[refused.table].refusal = refused.reason;
      } catch (const Error& trouble) {
        if (!stop_.stop_requested()) recover_from(trouble);
      }
    }
  }

 private:
  template <typename Kind>
  static bool is(const Error& trouble) {
    return dynamic_cast<const Kind*>(&trouble) != nullptr;
  }

  void recover_from(const Error& trouble) {
    const std::string position = to_string(reporter_.position());
    if (is<Unavailable>(trouble)) {
      reporter_.set_trouble(fmt::format("the target is unavailable: {}", trouble.what()), false);
      rest(stop_, backoff_.next());
    } else if (is<Gap>(trouble) || (is<FrameLost>(trouble) && memory_.join_from)) {
      start_over(trouble.what());
    } else if (is<FrameLost>(trouble)) {
      fetch_again(trouble);
    } else if (is<OtherHistory>(trouble)) {
      halt(fmt::format("{}. `fanlog reload {}` loads it again{}", trouble.what(), name_,
                       is_feed(options_.url) ? "" : fmt::format(", and `fanlog adopt {}` repairs it", name_)));
    } else if (is<BadChange>(trouble)) {
      halt(fmt::format(
          "at position {0}, {1}. Mend the target and the sink goes on by itself; or run `fanlog skip {2} {0}`, "
          "or `fanlog reload {2}`",
          position, trouble.what(), name_));
    } else if (names_a_command(trouble)) {
      halt(fmt::format("at position {}: {}. The sink tries again by itself", position, trouble.what()));
    } else {
      halt(fmt::format(
          "at position {}: {}. The sink tries again by itself; `fanlog reload {}` loads the target again instead",
          position, trouble.what(), name_));
    }
  }

  bool has_pause() const { return node_.active_topology()->topology.node(name_).pause.has_value(); }

  bool parent_offers(FrameNumber frame) const {
    const auto deadline = Clock::now() + kPatienceWithGap;
    while (!queue_.oldest_offered() && Clock::now() < deadline) {
      if (!rest(stop_, 50ms)) break;
    }
    return queue_.oldest_offered().value_or(kNoFrame) <= frame;
  }

  // That deletes the queue, which may be the only copy of the past that a newer backup needs.
  void fetch_again(const Error& loss) {
    const bool keeps_the_past = node_.active_topology()->topology.node(name_).queue.linear || has_pause();
    if (keeps_the_past && needed_ < queue_.state(kLiveLane).value_or(LaneState()).first && !parent_offers(needed_)) {
      return halt(fmt::format("{}. No parent offers that frame. Restore a newer backup, or run {}`fanlog reload {}`",
                              loss.what(), has_pause() ? fmt::format("`fanlog resume {}` and ", name_) : "", name_));
    }
    log::warning("{}. Fetching the frames again", loss.what());
    queue_.fetch_again(needed_);
    rest(stop_, backoff_.next());
  }

  void follow(TargetState& target_state) {
    prepare(target_state);
    Auditor auditor(target_state, queue_, recipient_, audit_memory_);
    LiveApplier live(target_state, auditor, queue_, recipient_, memory_, options_.folder);
    LoadReceiver loads(target_state, queue_, recipient_);
    live.has_joined() ? queue_.start_at(target_state.oldest_needed_frame(), target_state.progress()->position.epoch)
                      : queue_.start_at(std::nullopt);
    if (live.has_joined() && !ordered_reloads_.empty()) {
      target_state.reload(std::exchange(ordered_reloads_, {}));
      target_state.commit();
    }
    if (live.has_joined()) auditor.reload_refused_adoptions();
    Every flush(1s);
    Every publication(200ms);
    while (!stop_.stop_requested()) {
      const uint64_t activity = queue_.activity();
      bool applied = false;
      bool loaded = false;
      bool audited = false;
      const std::shared_ptr<const ActiveTopology> active_topology = node_.active_topology();
      live.obey(active_topology->topology.node(name_), active_topology->topology.version);
      try {
        applied = live.work();
        const bool at_rest = live.has_joined() && !live.in_pieces() && target_state.progress()->position.commit == 0;
        loaded = at_rest && work_on_loads(target_state, loads);
        audited = at_rest && auditor.work();
      } catch (const Unavailable& trouble) {
        // It may have been a side transaction's lock.
        if (!live.applies_early()) throw;
        log::info("large transactions that are open now will be applied after their commit: {}", trouble.what());
        throw Rollback();
      }
      const bool awaited = live.passed_marker() || loaded || audited;
      if (!live.in_pieces()) {
        if (flush.due() || (awaited && target_state.loads().empty())) release(target_state, live, loads, auditor);
        reporter_.clear_trouble();
        backoff_.reset();
        last_success_ = Clock::now();
      }
      if (publication.due() || awaited || !applied || !target_state.loads().empty()) {
        reporter_.publish(target_state, live, loads, auditor, awaited);
      }
      if (applied || loaded || audited) continue;
      // What the queue still holds may be the very past that the operator wants.
      if (const std::string gap = lasting_gap(); !gap.empty() && !live.gate().awaits_its_time()) throw Gap("{}", gap);
      queue_.await_activity(activity, 250ms);
    }
    if (!live.in_pieces()) target_state.flush();
  }

  void prepare(TargetState& target_state) {
    reporter_.note_progress(target_state);
    if (!std::exchange(started_over_, false) || !target_state.progress()) return;
    target_state.set_lost();
    target_state.commit();
  }

  bool work_on_loads(TargetState& target_state, LoadReceiver& loads) {
    const bool received = loads.work();
    const std::vector<TableId> ready = loads.ready_to_merge();
    const std::optional<LaneState> lane = queue_.state(kLiveLane);
    if (ready.empty() || !lane || lane->next < target_state.progress()->position.frame) return received;
    merge_loads(target_state, queue_, recipient_, ready);
    return true;
  }

  // The queue keeps what a crash of the target could undo, and what loads and audits will read again.
  void release(TargetState& target_state, const LiveApplier& live, LoadReceiver& loads, const Auditor& auditor) {
    if (!live.has_joined()) return queue_.release(kLiveLane, *memory_.join_from);
    target_state.flush();
    const FrameNumber needed = target_state.oldest_needed_frame();
    queue_.release(kLiveLane, std::min(needed, auditor.oldest_needed_frame().value_or(needed)));
    loads.release_lanes();
  }

  std::string lasting_gap() {
    std::string gap = queue_.gap();
    if (gap.empty()) gap_since_.reset();
    if (!gap.empty() && !gap_since_) gap_since_ = Clock::now();
    return gap_since_ && Clock::now() - *gap_since_ >= kPatienceWithGap ? gap : "";
  }

  // Only frames from the stream's head can bring a full scheme.
  void start_over(const std::string& reason) {
    log::error("{}. Changes are missing, so this sink loads every table again", reason);
    reporter_.set_reason_for_reload(reason);
    queue_.start_over();
    started_over_ = true;
    gap_since_.reset();
    memory_ = {.join_from = 0};
    order_cursor_ = 0;
  }

  // Waits until it is time to try again, or until the operator orders a way on.
  void halt(const std::string& reason) {
    const Position position = reporter_.position();
    const bool is_explained = position.epoch == 0 && !options_.reason_for_own_rows.empty();
    reporter_.set_trouble(is_explained ? options_.reason_for_own_rows + "; " + reason : reason, true);
    const std::optional<Frame> newest = queue_.newest(kLiveLane);
    if (newest && is_same_stream(newest->header().epoch, position.epoch) && !memory_.join_from)
      order_cursor_ = std::max(order_cursor_, position.frame);
    if (memory_.join_from) order_cursor_ = std::max(order_cursor_, *memory_.join_from + 1);
    const auto spent = std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - last_success_);
    const auto deadline = Clock::now() + std::clamp(spent * kPausePerTry, backoff_.next(), kLongestPause);
    do {
      if (const std::string gap = lasting_gap(); !gap.empty() && !has_pause()) return start_over(gap);
      const Orders orders = find_orders(queue_, recipient_, order_cursor_);
      if (orders.rejoin) memory_ = {.join_from = orders.rejoin};
      ordered_reloads_.insert(ordered_reloads_.end(), orders.reloads.begin(), orders.reloads.end());
      memory_.search.skips.insert(memory_.search.skips.end(), orders.skips.begin(), orders.skips.end());
      if (!orders.empty()) return;
    } while (rest(stop_, 50ms) && Clock::now() < deadline);
  }

  const Node& node_;
  const SinkOptions& options_;
  std::string name_;
  std::string stream_;
  StreamQueue& queue_;
  std::stop_token stop_;
  Recipient recipient_;
  Reporter reporter_;

  ApplyMemory memory_;
  AuditMemory audit_memory_;
  Backoff backoff_{3s};
  Clock::time_point last_success_;
  FrameNumber needed_ = 0;
  std::optional<Clock::time_point> gap_since_;
  bool started_over_ = false;
  FrameNumber order_cursor_ = 0;
  std::vector<TableId> ordered_reloads_;
};

}  // namespace

void run_sink(Node& node, const SinkOptions& options, const std::stop_token& stop) { Sink(node, options, stop).run(); }

}  // namespace fanlog
