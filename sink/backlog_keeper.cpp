//   the disk is full of                what gives way
//   pieces of open early transactions  They are dropped. LiveApplier deals with the commit of such a transaction.
//   changes since an audit's point     The table is audited again from a new point.
//   changes since a load began         Tables that have all their rows go live, even before the rest of their group.
//                                      The others start again under one snapshot. That needs no later live frame, so
//                                      the changes can wait on the parent until it has ended. A sink that is still
//                                      behind the last snapshot catches up before it asks for another.
//   pieces of the next transaction     It passes through: each piece is dropped once the target's open transaction has
//                                      it. After a failure the pieces are fetched again, or every table is loaded.
#include "sink/backlog_keeper.h"

#include <algorithm>
#include <utility>

#include "sink/load/load_merger.h"
#include "support/log.h"

namespace fanlog {
namespace {

// Time enough for the rows that were asked for to begin to come.
constexpr std::chrono::seconds kPatienceWithOrigin{3};
constexpr unsigned kMostDoublings = 8;

}  // namespace

BacklogKeeper::BacklogKeeper(const SinkContext& context, LiveApplier& live, LoadReceiver& loads, Auditor& auditor,
                             ApplyMemory& apply_memory, BacklogMemory& memory)
    : context_(context),
      state_(context.state),
      queue_(context.queue),
      live_(live),
      loads_(loads),
      auditor_(auditor),
      apply_memory_(apply_memory),
      memory_(memory) {
  note_load_progress();
}

// A load that began at the present position has no commit to merge yet. It can do without the pieces of the open
// transactions, since the commit of one that lacks pieces starts all loads again.
FrameNumber BacklogKeeper::first_for_loads() const {
  FrameNumber first = live_.first_unapplied();
  for (const auto& [table, load] : state_.loads.all()) {
    if (load.merge_from && *load.merge_from < live_.first_unapplied()) first = std::min(first, load.keep_from);
  }
  return first;
}

FrameNumber BacklogKeeper::first_for_loads_and_audits() const {
  return std::min(first_for_loads(), auditor_.oldest_needed_frame().value_or(kNoFrame));
}

bool BacklogKeeper::needs_only_its_position() const {
  return live_.has_joined() && state_.loads.empty() && !auditor_.oldest_needed_frame() &&
         state_.session.progress()->oldest_open >= live_.first_kept();
}

void BacklogKeeper::release_without_waiting() {
  if (!needed_before_ || !needs_only_its_position() || !queue_.has_room(kLiveLane)) return release();
  state_.flush_earlier();
  const FrameNumber oldest_open = state_.session.progress()->oldest_open;
  const FrameNumber needed = std::min(*std::exchange(needed_before_, oldest_open), oldest_open);
  queue_.need_from(needed);
  queue_.release(kLiveLane, std::max(needed, apply_memory_.given_up_before));
  loads_.release_lanes();
}

void BacklogKeeper::release() {
  needed_before_.reset();
  if (!live_.has_joined()) return queue_.release(kLiveLane, *apply_memory_.join_from);
  state_.flush();
  const FrameNumber oldest_open = state_.session.progress()->oldest_open;
  if (needs_only_its_position()) needed_before_ = oldest_open;
  queue_.need_from(oldest_open);
  // The further pieces of a transaction are of no use once its first is gone.
  if (oldest_open < live_.first_kept()) {
    live_.give_up_frames_before(std::min(first_for_loads_and_audits(), live_.first_useful_piece()));
  }
  const FrameNumber needed = std::min(state_.oldest_needed_frame(), auditor_.oldest_needed_frame().value_or(kNoFrame));
  queue_.release(kLiveLane, std::max(needed, apply_memory_.given_up_before));
  loads_.release_lanes();
}

void BacklogKeeper::note_load_progress() {
  loaded_at_ = steady_now();
  loaded_at_frame_ = live_.first_unapplied();
}

// The patience with rows that are under way doubles whenever it runs out, so a load that is merely slow gets through in
// the end.
bool BacklogKeeper::loads_may_still_end() const {
  if (state_.loads.empty()) return false;
  const auto waited = steady_now() - loaded_at_;
  if (!loads_.expects_rows()) return !loads_.defers_requests() && waited < kPatienceWithOrigin;
  return waited < context_.limits.patience_with_rows * (1U << std::min(memory_.restarts, kMostDoublings));
}

bool BacklogKeeper::make_room(bool idle, bool loaded) {
  if (loaded || state_.loads.empty()) note_load_progress();
  if (state_.loads.empty()) memory_.restarts = 0;
  if (live_.in_pieces()) {
    // As between transactions, further pieces are of no use once the first is gone.
    if (live_.passes_through()) live_.give_up_pieces_read();
    return idle && pass_transaction_through();
  }
  if (live_.gate().awaits_its_time()) return false;
  if (!live_.has_joined()) return idle && waits_for(kNoFrame) && live_.begin_unfinished_transaction();
  if (state_.session.progress()->position.commit != 0) return false;

  // Loads that stand still may not hold more than a whole queue of changes, however large the disk is.
  const bool loads_stand_still = !state_.loads.empty() &&
                                 steady_now() - loaded_at_ >= context_.limits.patience_with_rows &&
                                 !loads_may_still_end();
  if (loads_stand_still && queue_.is_filled_from(loaded_at_frame_)) {
    let_loads_give_way(false);
    release();
    return true;
  }
  return idle && waits_for(kNoFrame) && give_way_between_transactions();
}

bool BacklogKeeper::pass_transaction_through() {
  if (!waits_for(kNoFrame)) return false;
  // Loads get no turn inside a transaction, and they would have to start again after one that has passed through.
  loads_.defer_requests();
  if (!state_.loads.empty() && live_.can_defer()) live_.defer_open_transaction("the disk is full while tables load");
  auditor_.give_way();
  live_.give_up_pieces_read();
  return false;
}

bool BacklogKeeper::give_way_between_transactions() {
  release();
  if (!waits_for(kNoFrame)) return false;
  if (const FrameNumber kept = first_for_loads_and_audits(); waits_for(kept)) {
    live_.give_up_frames_before(kept);
    return false;
  }
  // A comparison ends by itself, and so do loads whose rows are flowing.
  if (auditor_.is_comparing()) return false;
  if (auditor_.oldest_needed_frame() && waits_for(first_for_loads())) {
    auditor_.give_way();
  } else if (loads_may_still_end()) {
    return false;
  } else if (waits_for(live_.first_unapplied())) {
    auditor_.give_way();
    let_loads_give_way(true);
  } else {
    return live_.begin_unfinished_transaction();
  }
  state_.commit();
  release();
  return true;
}

void BacklogKeeper::let_loads_give_way(bool in_one_snapshot) {
  if (loads_.expects_rows()) ++memory_.restarts;
  loads_.defer_requests();
  const FrameNumber position = live_.first_unapplied();
  const bool can_merge = queue_.state(kLiveLane).value_or(LaneState()).next >= position;
  std::vector<TableId> complete;
  for (const auto& [table, load] : state_.loads.all()) {
    if (load.has_all_rows && can_merge) complete.push_back(table);
  }
  while (!complete.empty()) {
    merge_loads(context_, complete);
    std::erase_if(complete,
                  [&](TableId table) { return !state_.loads.contains(table) || !state_.loads.at(table).has_all_rows; });
  }

  for (const auto& [table, load] : state_.loads.all()) {
    if (load.merge_from.value_or(position) >= position) continue;
    if (load.begun) {
      log::warning("loading {} again from its first row, as the changes since its load began fill the {}",
                   state_.scheme.view(table)->table().name.text(), in_one_snapshot ? "disk" : "queue");
    }
    state_.loads.restart(table, load.in_one_snapshot || (in_one_snapshot && load.begun));
  }
  state_.commit();
  note_load_progress();
}

}  // namespace fanlog
