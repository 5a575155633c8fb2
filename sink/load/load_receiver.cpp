#include "sink/load/load_receiver.h"

#include <algorithm>

#include "sink/apply/change_batch.h"
#include "sink/target/table_loader.h"
#include "support/error.h"
#include "support/log.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

constexpr auto kPauseAfterRefusal = 2s;
// The origin serves a request once, so one whose lane was lost on the way must be made anew.
constexpr auto kPatienceWithOrigin = 30s;

}  // namespace

void LoadReceiver::find_lanes() {
  const std::vector<LaneId> present = queue_.side_lanes();
  std::erase_if(lanes_,
                [&](const auto& lane) { return !std::binary_search(present.begin(), present.end(), lane.first); });
  for (const LaneId id : present) {
    if (lanes_.contains(id)) continue;
    const std::optional<Frame> newest = queue_.newest(id);
    const std::optional<LaneState> queued = queue_.state(id);
    if (!newest || !queued || !intersects(newest->header().addressees, recipient_.self())) continue;
    lanes_[id] = {.reader = queue_.read(id, queued->first),
                  .next = queued->first,
                  .applied = queued->first,
                  .epoch = newest->header().epoch,
                  .decoder = SectionDecoder(&recipient_)};
  }
}

void LoadReceiver::read_frame(const Frame& frame, Lane& lane) {
  const FrameHeader& header = frame.header();
  lane.next = header.number + 1;
  lane.ended = header.ends_lane;
  if (header.part == Part::First || header.part == Part::Abort) {
    lane.in_step = header.part == Part::First;
    lane.rows.clear();
    lane.step.reset();
  }
  // A step that lacks a part is dropped. The next one then does not follow, and the rows are asked for again.
  lane.in_step &= frame.covers(recipient_.self());
  for (size_t i = 0; lane.in_step && i < header.sections.size(); ++i) {
    if (!recipient_.reads(frame, i)) continue;
    if (header.sections[i].kind == SectionKind::Rows) {
      if (std::optional<RowSection> rows = lane.decoder.rows(frame, i)) lane.rows.push_back(std::move(*rows));
    } else if (std::optional<Event> event = lane.decoder.event(frame, i)) {
      if (auto* step = std::get_if<LoadStep>(&*event)) lane.step = std::move(*step);
    }
  }
  if (header.part == Part::Last) lane.in_step = false;
}

bool LoadReceiver::read_step(LaneId id, Lane& lane) {
  // A step's anchor can be compared with the sink's position only within one epoch. A lane of a later epoch waits, and
  // one of an earlier epoch is ended, because a fork restarts all loads.
  if (lane.epoch > state_.session.progress()->position.epoch) return false;
  lane.ended |= lane.epoch < state_.session.progress()->position.epoch;
  while (!lane.ended && (lane.in_step || !lane.step)) {
    if (!lane.in_step) lane.applied = lane.next;
    const std::optional<LaneState> queued = queue_.state(id);
    if (!queued || (queued->abandoned && lane.next >= queued->next)) lane.ended = true;
    try {
      const std::optional<Frame> frame = lane.ended ? std::nullopt : lane.reader->next();
      if (!frame) break;
      read_frame(*frame, lane);
    } catch (const Error& damage) {
      log::warning("the rest of a load is asked for again: {}", damage.what());
      lane.ended = true;
    }
  }
  return !lane.ended && !lane.in_step && lane.step && lane.step->anchor <= state_.session.progress()->source_position;
}

void LoadReceiver::apply_step(LaneId id, const LoadStep& step, std::vector<RowSection> rows) {
  const TableLoad* known = pipeline_.load_of(step.table);
  if (known == nullptr) return;
  TableLoad load = *known;
  const bool is_ours = std::find(step.attempts.begin(), step.attempts.end(), load.attempt) != step.attempts.end();
  if (!is_ours || step.index != load.steps || (load.lane != 0 && load.lane != id)) return;
  if (!step.failure.empty()) {
    refusals_[step.table] = {step.failure, steady_now()};
    pipeline_.settle();
    return state_.loads.restart(step.table, load.in_one_snapshot);
  }
  refusals_.erase(step.table);

  const TableView& view = *state_.scheme.view(step.table);
  const bool is_first = !std::exchange(load.begun, true);
  if (is_first) load.first_snapshot = step.snapshot;
  for (const RowSection& section : rows) {
    require_fit(section, &view);
    load.rows += section.changes.size();
  }
  load.lane = id;
  ++load.steps;
  load.resume_token = step.resume_token;
  load.many_snapshots |= step.snapshot != load.first_snapshot;
  load.anchor = step.anchor;
  load.has_all_rows = step.ends_table;
  load.rows_expected = std::max(load.rows, step.rows_expected);
  if (!is_first && !step.ends_table) return pipeline_.add(step.table, load, std::move(rows));

  pipeline_.settle();
  if (is_first) state_.session.begin().loader().begin_load(view);
  std::vector<Row> all;
  for (const RowSection& section : rows) {
    for (const Change& change : section.changes) all.push_back(change.after);
  }
  if (!all.empty()) state_.session.begin().loader().load_rows(view, all);
  if (step.ends_table) state_.session.begin().loader().end_rows(view);
  state_.loads.edit(step.table) = std::move(load);
}

bool LoadReceiver::is_flowing(LaneId lane) const {
  const auto found = lanes_.find(lane);
  return found != lanes_.end() && !found->second.ended;
}

// Whether the rows of a loading table can be asked for yet.
bool LoadReceiver::can_load(TableId table) const {
  const TableView& view = *state_.scheme.view(table);
  return view.flows() && !state_.session.target().loader().holds_back(view);
}

void LoadReceiver::ask_again() {
  const auto now = steady_now();
  const bool any_lane = std::any_of(lanes_.begin(), lanes_.end(), [](const auto& lane) { return !lane.second.ended; });
  const bool forgotten = now - last_sign_of_life_ > kPatienceWithOrigin;
  if (any_lane || forgotten || state_.loads.empty()) last_sign_of_life_ = now;
  for (const auto& [table, load] : state_.loads.all()) {
    if (load.has_all_rows || (load.lane != 0 ? is_flowing(load.lane) : any_lane || !forgotten)) continue;
    if (load.resume_token.empty()) {
      state_.loads.restart(table, load.in_one_snapshot);
      continue;
    }
    log::info("resuming the load of {} after {} rows", state_.scheme.view(table)->table().name.text(), load.rows);
    TableLoad& resumed = state_.loads.edit(table);
    resumed.attempt = runtime().random_id();
    resumed.lane = 0;
    resumed.steps = 0;
  }
}

bool LoadReceiver::work() {
  find_lanes();
  size_t steps = 0;
  for (auto& [id, lane] : lanes_) {
    for (size_t left = steps_in_turn_; left > 0 && read_step(id, lane); --left, ++steps) {
      apply_step(id, *std::exchange(lane.step, {}), std::exchange(lane.rows, {}));
    }
  }
  pipeline_.settle();
  std::erase_if(refusals_, [&](const auto& refusal) { return !state_.loads.contains(refusal.first); });
  ask_again();
  state_.commit();
  return steps > 0;
}

std::vector<TableId> LoadReceiver::ready_to_merge() const {
  std::set<FrameNumber> incomplete;
  for (const auto& [table, load] : state_.loads.all()) {
    const bool is_stuck = refusals_.contains(table) || !can_load(table);
    if (!load.has_all_rows && !is_stuck) incomplete.insert(load.group.value());
  }
  std::vector<TableId> ready;
  for (const auto& [table, load] : state_.loads.all()) {
    if (load.has_all_rows && !incomplete.contains(load.group.value())) ready.push_back(table);
  }
  return ready;
}

bool LoadReceiver::expects_rows() const {
  return std::any_of(lanes_.begin(), lanes_.end(), [this](const auto& one) {
    // A whole step that is still here waits for the live lane to pass its anchor.
    return !one.second.ended && (one.second.in_step || !one.second.step) && queue_.has_room(one.first);
  });
}

void LoadReceiver::release_lanes() {
  for (const auto& [id, lane] : lanes_) {
    // A step that does not fit on the disk is kept only in memory, and is asked for again if that is lost.
    const FrameNumber needed = queue_.waits_for_release(id, lane.next) ? lane.next : lane.applied;
    queue_.release(id, lane.ended ? queue_.state(id).value_or(LaneState()).next : needed);
  }
}

void LoadReceiver::describe(RoleReport& report) const {
  const auto now = steady_now();
  for (const auto& [table, load] : state_.loads.all()) {
    ++report.tables_loading;
    report.rows_loaded += load.rows;
    report.rows_expected += load.rows_expected;
    const auto refusal = refusals_.find(table);
    if (refusal != refusals_.end()) report.error = refusal->second.reason;
    const bool pauses = refusal != refusals_.end() && now - refusal->second.at < kPauseAfterRefusal;
    if (load.lane == 0 && !pauses && can_load(table)) {
      // A table without a key is read in one snapshot, because replaying a change that a range already holds would
      // apply it twice.
      const bool in_one_snapshot = load.in_one_snapshot || state_.scheme.view(table)->key.empty();
      report.load_requests.push_back({table, load.attempt, load.resume_token, in_one_snapshot});
    }
  }
  for (const auto& [id, lane] : lanes_) {
    if (!lane.ended) report.lanes.push_back({id, lane.applied});
  }
}

}  // namespace fanlog
