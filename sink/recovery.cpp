#include "sink/recovery.h"

#include <algorithm>

#include "scheme/frames/epoch.h"
#include "sink/apply/orders.h"
#include "support/log.h"

namespace fanlog {
namespace {

// Parents may all say no for a moment while a new topology spreads.
constexpr std::chrono::seconds kPatienceWithGap{3};
// A halted sink waits this many times as long as its last attempt took, so that it does not keep the target busy.
constexpr int kPausePerTry = 4;
constexpr std::chrono::milliseconds kLongestPause = std::chrono::seconds(60);
constexpr std::chrono::milliseconds kPollInterval{50};

}  // namespace

SinkRecovery::SinkRecovery(const Node& node, const SinkOptions& options, StreamQueue& queue, Recipient& recipient,
                           Reporter& reporter, SinkMemory& memory, std::function<void()> while_halted,
                           std::stop_token stop)
    : node_(node),
      options_(options),
      queue_(queue),
      recipient_(recipient),
      reporter_(reporter),
      memory_(memory),
      while_halted_(std::move(while_halted)),
      stop_(std::move(stop)) {}

void SinkRecovery::note_success() {
  reporter_.clear_trouble();
  backoff_.reset();
  last_success_ = steady_now();
}

void SinkRecovery::note_closing(const TargetState& state) {
  reporter_.note_progress(state);
  needed_ = std::min(state.session.committed_progress().oldest_open, state.oldest_needed_frame());
  can_adopt_ = state.session.target().stored_rows() != nullptr;
}

std::string SinkRecovery::lasting_gap() {
  std::string gap = queue_.signals().gap();
  if (gap.empty()) gap_since_.reset();
  if (!gap.empty() && !gap_since_) gap_since_ = steady_now();
  return gap_since_ && steady_now() - *gap_since_ >= kPatienceWithGap ? gap : "";
}

void SinkRecovery::recover_from(const Error& trouble) {
  switch (trouble.kind()) {
    case ErrorKind::Unavailable:
      reporter_.set_trouble(Error(Remedy("{}", trouble.remedy()), "the target is unavailable: {}", trouble.cause()),
                            false);
      rest(stop_, backoff_.next());
      return;
    case ErrorKind::Gap:
      return start_over(trouble.what());
    case ErrorKind::FrameLost:
      // A sink that is about to join will load every table, so it starts over instead of fetching the lost frames
      // again.
      return memory_.apply.join_from ? start_over(trouble.what()) : fetch_again(trouble);
    default:
      return halt(advice_on(trouble));
  }
}

// A reload meets the target's refusals again, so it is offered only where the target's tables or history are at fault.
Error SinkRecovery::advice_on(const Error& trouble) const {
  const std::string& name = options_.name;
  const std::string position = to_string(reporter_.position());
  const std::string own = trouble.remedy().empty() ? "" : fmt::format("{}. ", trouble.remedy());
  if (trouble.kind() == ErrorKind::OtherHistory) {
    const std::string adopt = can_adopt_ ? fmt::format(", and `fanlog adopt {}` repairs it", name) : "";
    return Error(Remedy("{}`fanlog reload {}` loads it again{}", own, name, adopt), "{}", trouble.cause());
  }
  if (trouble.kind() == ErrorKind::BadChange) {
    return Error(
        Remedy("{}Mend the target and the sink goes on by itself; or run `fanlog skip {} {}`", own, name, position),
        "at position {}, {}", position, trouble.cause());
  }
  const bool reload_helps = trouble.kind() == ErrorKind::Mismatch && own.empty();
  const std::string reload =
      reload_helps ? fmt::format("; `fanlog reload {}` puts its tables back as on the source", name) : "";
  return Error(Remedy("{}The sink tries again by itself{}", own, reload), "at position {}: {}", position,
               trouble.cause());
}

bool SinkRecovery::parent_offers(FrameNumber frame) const {
  const Instant deadline = steady_now() + kPatienceWithGap;
  while (!queue_.signals().oldest_offered() && steady_now() < deadline) {
    if (!rest(stop_, kPollInterval)) break;
  }
  return queue_.signals().oldest_offered().value_or(kNoFrame) <= frame;
}

// Whether the queue begins inside the very transaction that the target needs next. It was then given up for lack of
// room, and the target is no backup.
bool SinkRecovery::has_lost_start_of_transaction() const try {
  const FrameNumber first = queue_.state(kLiveLane).value_or(LaneState()).first;
  const std::optional<Frame> frame = queue_.read(kLiveLane, first)->next();
  return frame && frame->header().part != Part::Whole && frame->header().first_piece == reporter_.position().frame;
} catch (const Error&) {
  return false;
}

// Fetching again deletes the queue, which may be the only copy of the past that a newer backup needs.
void SinkRecovery::fetch_again(const Error& loss) {
  const std::string& name = options_.name;
  const bool keeps_the_past =
      has_pause() || (node_.active_topology()->topology.node(name).queue.linear && !has_lost_start_of_transaction());
  if (keeps_the_past && needed_ < queue_.state(kLiveLane).value_or(LaneState()).first && !parent_offers(needed_)) {
    return halt(Error(Remedy("Restore a newer backup, or run {}`fanlog reload {}`",
                             has_pause() ? fmt::format("`fanlog resume {}` and ", name) : "", name),
                      "{}. No parent offers that frame", loss.what()),
                Backlog::OnlyForANewerBackup);
  }
  reporter_.set_hindrance(fmt::format("{}. Fetching the frames again", loss.what()), {});
  memory_.apply.given_up_before = 0;
  queue_.fetch_again(needed_);
  rest(stop_, backoff_.next());
}

// Only frames from the stream's head can bring a full scheme.
void SinkRecovery::start_over(const std::string& reason) {
  log::error("{}. Changes are missing, so this sink loads every table again", reason);
  reporter_.set_reason_for_reload(reason);
  queue_.start_over();
  memory_.started_over = true;
  memory_.apply = {.join_from = 0};
  gap_since_.reset();
  order_cursor_ = dropped_before_ = 0;
  expects_rejoin_ = false;
}

// Waits until it is time to try again, or until the operator orders a way on.
void SinkRecovery::halt(Error reason, Backlog backlog) {
  const Position position = reporter_.position();
  const bool is_explained = position.epoch == 0 && !options_.reason_for_own_rows.empty();
  if (is_explained)
    reason = Error(Remedy("{}", reason.remedy()), "{}; {}", options_.reason_for_own_rows, reason.cause());
  reporter_.set_trouble(reason, true);
  const std::optional<Frame> newest = queue_.newest(kLiveLane);
  if (memory_.apply.join_from) {
    order_cursor_ = std::max(order_cursor_, *memory_.apply.join_from + 1);
  } else if (newest && is_same_stream(newest->header().epoch, position.epoch)) {
    order_cursor_ = std::max(order_cursor_, position.frame);
  }
  const auto spent = std::chrono::ceil<std::chrono::milliseconds>(steady_now() - last_success_);
  Instant deadline = steady_now() + std::clamp(spent * kPausePerTry, backoff_.next(), kLongestPause);
  do {
    if (const std::string gap = lasting_gap(); !gap.empty() && !has_pause()) return start_over(gap);
    if (take_orders()) return;
    while_halted_();
    if (has_pause()) continue;
    // The order to reload comes through the queue, and would never get into a full one. Once it is known to be on its
    // way, another try would only find frames missing.
    if (expects_rejoin_ && drop_searched_frames()) {
      log::debug("deleting the changes before an order to reload");
      deadline = steady_now() + kLongestPause;
    }
    // These frames are left to `keep`, as they are while the sink runs.
    if (backlog == Backlog::OnlyForANewerBackup) drop_searched_frames();
  } while (rest(stop_, kPollInterval) && steady_now() < deadline);
}

// Releases the frames that were searched for orders, if the queue is full. Says whether there were any new ones.
bool SinkRecovery::drop_searched_frames() {
  if (queue_.has_room(kLiveLane)) return false;
  // The search stops at a transaction whose end has not come, and that may be larger than the disk.
  const bool is_oversized = dropped_before_ >= order_cursor_ && queue_.waits_for_release(kLiveLane, kNoFrame);
  if (is_oversized) order_cursor_ = queue_.state(kLiveLane).value_or(LaneState()).next;
  queue_.release(kLiveLane, order_cursor_);
  return std::exchange(dropped_before_, order_cursor_) != order_cursor_;
}

bool SinkRecovery::take_orders() {
  Orders orders = find_orders(queue_, recipient_, order_cursor_);
  // A notice is needed only if the order itself cannot come.
  if (orders.rejoin) {
    find_notices(queue_, recipient_, searched_lanes_);
    expects_rejoin_ = false;
  } else if (orders.empty() && !queue_.has_room(kLiveLane)) {
    orders = find_notices(queue_, recipient_, searched_lanes_);
    if (std::exchange(orders.rejoin, {})) expects_rejoin_ = true;
  }
  if (orders.rejoin) memory_.apply = {.join_from = orders.rejoin};
  memory_.ordered_reloads.insert(memory_.ordered_reloads.end(), orders.reloads.begin(), orders.reloads.end());
  std::vector<Position>& skips = memory_.apply.search.skips;
  skips.insert(skips.end(), orders.skips.begin(), orders.skips.end());
  return !orders.empty();
}

}  // namespace fanlog
