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
                           Reporter& reporter, SinkMemory& memory, std::stop_token stop)
    : node_(node),
      options_(options),
      queue_(queue),
      recipient_(recipient),
      reporter_(reporter),
      memory_(memory),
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
      reporter_.set_trouble(fmt::format("the target is unavailable: {}", trouble.what()), false);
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

std::string SinkRecovery::advice_on(const Error& trouble) const {
  const std::string& name = options_.name;
  const std::string position = to_string(reporter_.position());
  if (trouble.kind() == ErrorKind::OtherHistory) {
    return fmt::format("{}. `fanlog reload {}` loads it again{}", trouble.what(), name,
                       can_adopt_ ? fmt::format(", and `fanlog adopt {}` repairs it", name) : "");
  }
  if (trouble.kind() == ErrorKind::BadChange) {
    return fmt::format(
        "at position {0}, {1}. Mend the target and the sink goes on by itself; or run `fanlog skip {2} {0}`, "
        "or `fanlog reload {2}`",
        position, trouble.what(), name);
  }
  // A reload is suggested only if the error has no remedy of its own, since it may not help otherwise.
  return fmt::format(
      "at position {}: {}. The sink tries again by itself{}", position, trouble.what(),
      trouble.remedy().empty() ? fmt::format("; `fanlog reload {}` loads the target again instead", name) : "");
}

bool SinkRecovery::parent_offers(FrameNumber frame) const {
  const Instant deadline = steady_now() + kPatienceWithGap;
  while (!queue_.signals().oldest_offered() && steady_now() < deadline) {
    if (!rest(stop_, kPollInterval)) break;
  }
  return queue_.signals().oldest_offered().value_or(kNoFrame) <= frame;
}

// Fetching again deletes the queue, which may be the only copy of the past that a newer backup needs.
void SinkRecovery::fetch_again(const Error& loss) {
  const std::string& name = options_.name;
  const bool keeps_the_past = node_.active_topology()->topology.node(name).queue.linear || has_pause();
  if (keeps_the_past && needed_ < queue_.state(kLiveLane).value_or(LaneState()).first && !parent_offers(needed_)) {
    return halt(fmt::format("{}. No parent offers that frame. Restore a newer backup, or run {}`fanlog reload {}`",
                            loss.what(), has_pause() ? fmt::format("`fanlog resume {}` and ", name) : "", name),
                Backlog::OnlyForANewerBackup);
  }
  log::warning("{}. Fetching the frames again", loss.what());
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
  order_cursor_ = 0;
}

// Waits until it is time to try again, or until the operator orders a way on.
void SinkRecovery::halt(const std::string& reason, Backlog backlog) {
  const Position position = reporter_.position();
  const bool is_explained = position.epoch == 0 && !options_.reason_for_own_rows.empty();
  reporter_.set_trouble(is_explained ? options_.reason_for_own_rows + "; " + reason : reason, true);
  const std::optional<Frame> newest = queue_.newest(kLiveLane);
  if (memory_.apply.join_from) {
    order_cursor_ = std::max(order_cursor_, *memory_.apply.join_from + 1);
  } else if (newest && is_same_stream(newest->header().epoch, position.epoch)) {
    order_cursor_ = std::max(order_cursor_, position.frame);
  }
  const auto spent = std::chrono::ceil<std::chrono::milliseconds>(steady_now() - last_success_);
  const Instant deadline = steady_now() + std::clamp(spent * kPausePerTry, backoff_.next(), kLongestPause);
  do {
    if (const std::string gap = lasting_gap(); !gap.empty() && !has_pause()) return start_over(gap);
    if (take_orders()) return;
    // The order to reload comes through the queue, and would never get into a full one. So the frames that were
    // searched are left to `keep`, as they are while the sink runs.
    if (backlog == Backlog::OnlyForANewerBackup && !has_pause() && !queue_.has_room(kLiveLane)) {
      queue_.release(kLiveLane, order_cursor_);
    }
  } while (rest(stop_, kPollInterval) && steady_now() < deadline);
}

bool SinkRecovery::take_orders() {
  const Orders orders = find_orders(queue_, recipient_, order_cursor_);
  if (orders.rejoin) memory_.apply = {.join_from = orders.rejoin};
  memory_.ordered_reloads.insert(memory_.ordered_reloads.end(), orders.reloads.begin(), orders.reloads.end());
  std::vector<Position>& skips = memory_.apply.search.skips;
  skips.insert(skips.end(), orders.skips.begin(), orders.skips.end());
  return !orders.empty();
}

}  // namespace fanlog
