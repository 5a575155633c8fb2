#include "sink/load/load_receiver.h"

#include <algorithm>

#include "relay/queue/record.h"
#include "sink/target/table_loader.h"
#include "support/error.h"
#include "support/log.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

constexpr auto kPauseAfterRefusal = 2s;
constexpr auto kHeadStartOfOtherTables = 2s;
// The origin serves a request once, so one whose lane was lost on the way must be made anew.
constexpr auto kPatienceWithOrigin = 30s;

bool awaits_rows_from(LaneId lane, const TableLoad& load) {
  return !load.has_all_rows && (load.lane == 0 || load.lane == lane);
}

}  // namespace

// The origin cancels the load of a sink that does not report its lane, so the very first report must have it.
LoadReceiver::LoadReceiver(const SinkContext& context, LoadDeferral& deferral)
    : state_(context.state),
      queue_(context.queue),
      recipient_(context.recipient),
      deferral_(deferral),
      steps_in_turn_(context.limits.load_steps_in_turn),
      pipeline_(context) {
  find_lanes();
}

void LoadReceiver::find_lanes() {
  const std::vector<LaneId> present = queue_.side_lanes();
  std::erase_if(lanes_,
                [&](const auto& lane) { return !std::binary_search(present.begin(), present.end(), lane.first); });
  for (const LaneId id : present) {
    if (lanes_.contains(id)) continue;
    std::optional<Frame> newest;
    try {
      newest = queue_.newest(id);
    } catch (const FrameLost& damage) {
      // Only this lane is lost, and its rows are asked for again.
      log::debug("{}", damage.what());
      queue_.release(id, kNoFrame);
    }
    const std::optional<LaneState> queued = queue_.state(id);
    if (!newest || !queued || !intersects(newest->header().addressees, recipient_.self())) continue;
    lanes_[id] = {.reader = queue_.read(id, queued->first),
                  .next = queued->first,
                  .applied = queued->first,
                  .epoch = newest->header().epoch,
                  .decoder = SectionDecoder(&recipient_)};
    for (const auto& [table, load] : state_.loads.all()) {
      if (awaits_rows_from(id, load)) lanes_[id].attempts[table] = load.attempt;
    }
  }
}

void LoadReceiver::read_frame(const Frame& frame, Lane& lane) {
  const FrameHeader& header = frame.header();
  lane.next = header.number + 1;
  lane.ended = header.ends_lane;
  if (header.part == Part::First || header.part == Part::Abort) {
    lane.in_step = header.part == Part::First;
    lane.rows = {};
    lane.step.reset();
  }
  // A step that lacks a part is dropped. The next one then does not follow, and the rows are asked for again.
  lane.in_step &= frame.covers(recipient_.self());
  for (size_t i = 0; lane.in_step && i < header.sections.size(); ++i) {
    if (!recipient_.reads(frame, i)) continue;
    if (header.sections[i].kind == SectionKind::Rows) {
      if (std::optional<RowSection> rows = lane.decoder.rows(frame, i)) lane.rows.add(std::move(*rows));
    } else if (header.sections[i].kind == SectionKind::BinaryRows) {
      if (std::optional<BinarySection> binary = lane.decoder.binary_rows(frame, i)) lane.rows.add(std::move(*binary));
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

void LoadReceiver::keep_listed(Lane& lane, const std::vector<TableId>& tables) {
  const std::set<TableId> listed(tables.begin(), tables.end());
  std::erase_if(lane.attempts, [&](const auto& attempt) { return !listed.contains(attempt.first); });
  std::erase_if(lane.outdated, [&](TableId table) { return !listed.contains(table); });
  lane.is_listed = true;
}

void LoadReceiver::start_again(Lane& lane, TableId table, bool in_one_snapshot) {
  lane.attempts.erase(table);
  pipeline_.settle();
  state_.loads.restart(table, in_one_snapshot);
}

void LoadReceiver::apply_step(LaneId id, const LoadStep& step, StepRows rows) {
  Lane& lane = lanes_.at(id);
  if (!step.lane_tables.empty()) return keep_listed(lane, step.lane_tables);
  const TableLoad* known = pipeline_.load_of(step.table);
  if (known == nullptr) return;
  TableLoad load = *known;
  const auto place = static_cast<size_t>(std::ranges::find(step.attempts, load.attempt) - step.attempts.begin());
  const bool is_ours = step.attempts.empty() ? load.lane == id : place < step.attempts.size();
  if (!is_ours && step.index == 0 && lane.attempts.erase(step.table) != 0) lane.outdated.insert(step.table);
  if (!is_ours || step.index != load.steps || (load.lane != 0 && load.lane != id)) return;
  if (!step.failure.empty()) {
    refusals_[step.table] = {step.failure, steady_now()};
    return start_again(lane, step.table, load.in_one_snapshot);
  }
  refusals_.erase(step.table);

  const TableView& view = *state_.scheme.view(step.table);
  if (!rows.suit(view, state_.session.target().loader())) {
    log::info("asking for {} again as text, as its columns on the target differ from the source's",
              view.table().name.text());
    text_only_.insert(step.table);
    return start_again(lane, step.table, load.in_one_snapshot);
  }
  const bool is_first = !std::exchange(load.begun, true);
  if (is_first) load.first_snapshot = step.snapshot;
  load.rows += rows.count();
  load.lane = id;
  ++load.steps;
  load.resume_token = step.resume_token;
  load.many_snapshots |= step.snapshot != load.first_snapshot;
  // Unless it is asked for one snapshot, a MySQL source tells only between which two places a range lies.
  load.many_snapshots |= !load.in_one_snapshot && is_mysql_family(view.definition->dialect.kind);
  load.anchor = step.anchor;
  load.has_all_rows = step.ends_table;
  if (step.rows_expected != 0) load.rows_expected = step.rows_expected;
  if (place < step.rows_expected_by_attempt.size()) load.rows_expected = step.rows_expected_by_attempt[place];
  if (step.ends_table || load.rows > load.rows_expected) load.rows_expected = load.rows;
  if (!is_first && !step.ends_table) return pipeline_.add(step.table, load, std::move(rows));

  pipeline_.settle();
  if (is_first) state_.session.begin().loader().begin_load(view);
  rows.load(view, state_.session.begin().loader());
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

// Rows that are no longer needed can take long on a thin link. So a lane that may hold some is left, too, if none of
// its other tables has begun. Those are asked for anew, and ahead of the outdated ones, which might again get in their
// way.
void LoadReceiver::leave_obsolete_lanes() {
  for (auto& [id, lane] : lanes_) {
    if (lane.ended) continue;
    bool has_begun = false;
    for (auto open = lane.attempts.begin(); open != lane.attempts.end();) {
      const TableLoad* load = pipeline_.load_of(open->first);
      const bool is_outdated = load == nullptr || load->attempt != open->second;
      if (is_outdated) lane.outdated.insert(open->first);
      const bool stays = !is_outdated && awaits_rows_from(id, *load);
      has_begun = has_begun || (stays && load->lane == id);
      open = stays ? std::next(open) : lane.attempts.erase(open);
    }
    if (!lane.attempts.empty()) {
      if (has_begun || !lane.is_listed || lane.outdated.empty()) continue;
      for (const auto& [table, attempt] : lane.attempts) ask_anew(table);
      for (const TableId table : lane.outdated) held_until_[table] = steady_now() + kHeadStartOfOtherTables;
    }
    lane.ended = true;
    lane.rows = {};
  }
  std::erase_if(held_until_, [](const auto& held) { return held.second <= steady_now(); });
}

void LoadReceiver::report_setbacks() {
  Troubles& troubles = queue_.signals().troubles();
  std::set<std::string> names;
  for (const auto& [table, load] : state_.loads.all()) {
    if (!load.keeps_starting_again()) continue;
    const std::string& name = *names.insert(state_.scheme.view(table)->table().name.text()).first;
    troubles.raise(
        {Activity::Load, name, Severity::Warning,
         fmt::format("the load of {} keeps starting again, as the source rewrites or alters that table before "
                     "it has ended. The other tables do not wait for it",
                     name)});
  }
  troubles.keep_only(Activity::Load, [&](const std::string& subject) { return names.contains(subject); });
}

void LoadReceiver::ask_again() {
  const auto now = steady_now();
  const bool any_lane = std::any_of(lanes_.begin(), lanes_.end(), [](const auto& lane) { return !lane.second.ended; });
  const bool forgotten = now - last_sign_of_life_ > kPatienceWithOrigin;
  if (any_lane || forgotten || state_.loads.empty()) last_sign_of_life_ = now;
  for (const auto& [table, load] : state_.loads.all()) {
    if (load.has_all_rows || (load.lane != 0 ? is_flowing(load.lane) : any_lane || !forgotten)) continue;
    ask_anew(table);
  }
}

void LoadReceiver::ask_anew(TableId table) {
  const TableLoad& load = state_.loads.at(table);
  if (load.resume_token.empty()) return state_.loads.restart(table, load.in_one_snapshot);
  log::info("resuming the load of {} after {} rows", state_.scheme.view(table)->table().name.text(), load.rows);
  TableLoad& resumed = state_.loads.edit(table);
  resumed.attempt = runtime().random_id();
  resumed.lane = 0;
  resumed.steps = 0;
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
  leave_obsolete_lanes();
  ask_again();
  report_setbacks();
  state_.commit();
  return steps > 0;
}

std::vector<TableId> LoadReceiver::ready_to_merge() const {
  std::set<FrameNumber> incomplete;
  for (const auto& [table, load] : state_.loads.all()) {
    const bool is_stuck = refusals_.contains(table) || !can_load(table) || load.keeps_starting_again();
    if (!load.has_all_rows && !is_stuck) incomplete.insert(load.group.value());
  }
  std::vector<TableId> ready;
  for (const auto& [table, load] : state_.loads.all()) {
    if (load.has_all_rows && !incomplete.contains(load.group.value())) ready.push_back(table);
  }
  return ready;
}

// A lane opens before the origin has the table's lock, so only a load that has begun counts.
bool LoadReceiver::expects_rows() const {
  return std::any_of(state_.loads.all().begin(), state_.loads.all().end(), [this](const auto& entry) {
    const TableLoad& load = entry.second;
    if (load.has_all_rows || !is_flowing(load.lane) || !queue_.has_room(load.lane)) return false;
    // A whole step that is still here waits for the live lane to pass its anchor.
    const Lane& lane = lanes_.at(load.lane);
    return lane.in_step || !lane.step;
  });
}

void LoadReceiver::defer_requests() {
  for (const auto& [id, lane] : lanes_) {
    if (lane.ended || lane.in_step || !lane.step) continue;
    if (lane.epoch != deferral_.epoch || deferral_.until < lane.step->anchor)
      deferral_ = {lane.epoch, lane.step->anchor};
  }
}

bool LoadReceiver::defers_requests() const {
  const std::optional<Progress>& progress = state_.session.progress();
  return progress && progress->position.epoch == deferral_.epoch && progress->source_position < deferral_.until;
}

void LoadReceiver::release_lanes() {
  for (const auto& [id, lane] : lanes_) {
    // A step that does not fit on the disk is kept only in memory, and is asked for again if that is lost.
    const FrameNumber needed = queue_.waits_for_release(id, lane.next) ? lane.next : lane.applied;
    queue_.release(id, lane.ended ? kNoFrame : needed);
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
    if (load.lane == 0 && !pauses && !held_until_.contains(table) && !defers_requests() && can_load(table)) {
      // A table without a key is read in one snapshot, because replaying a change that a range already holds would
      // apply it twice.
      const bool in_one_snapshot = load.in_one_snapshot || state_.scheme.view(table)->key.empty();
      const bool takes_binary =
          state_.session.target().loader().binary_loader() != nullptr && !text_only_.contains(table);
      report.load_requests.push_back({table, load.attempt, load.resume_token, in_one_snapshot, takes_binary});
    }
  }
  for (const auto& [id, lane] : lanes_) {
    if (!lane.ended) report.lanes.push_back({id, lane.applied});
  }
}

}  // namespace fanlog
