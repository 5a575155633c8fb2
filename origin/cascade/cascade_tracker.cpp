#include "origin/cascade/cascade_tracker.h"

#include <algorithm>

#include "origin/cascade/cascade_plan.h"
#include "origin/stream/live_writer.h"
#include "support/log.h"

namespace fanlog {
namespace {

using Stage = ChildIndex::Stage;

// A step of catching up holds capture up, so it takes only this many entries more than have come since the last.
constexpr uint64_t kJournalEntriesInStep = 50'000;

// The indexes lie in their store as those of `follow` do in theirs.
FollowIndex keys_of(IndexId id) { return {.id = id}; }

const ChildIndex* index_with_id(const CascadeState& state, TableId table, IndexId id) {
  const auto found = state.indexes.find(table);
  return found != state.indexes.end() && found->second.id == id ? &found->second : nullptr;
}

// The rows that are being read must have the cells that their journal has.
bool may_go_on(const ChildIndex& known, const ChildIndex& wanted) {
  if (!known.spec.serves(wanted.spec)) return false;
  const auto have_same_id = [](const Column& one, const Column& other) { return one.id == other.id; };
  return known.stage != Stage::Reading ||
         std::ranges::equal(known.definition->table->columns, wanted.definition->table->columns, have_same_id);
}

}  // namespace

CascadeTracker::CascadeTracker(LiveWriter& live, const std::filesystem::path& folder, CascadeView& view,
                               Troubles& troubles, std::function<void()> pace)
    : live_(live), view_(view), pace_(std::move(pace)), store_(folder, "the keys that cascades need", troubles) {}

// The store must not outlive its LaneStore.
CascadeTracker::~CascadeTracker() { view_.publish(nullptr); }

void CascadeTracker::recover(FrameNumber next_frame) {
  if (!store_.exists()) return start_over();
  try {
    store_.recover(next_frame);
    read_indexes();
  } catch (const Error& flaw) {
    log::warning("the keys that the origin keeps for cascades are read anew: {}", flaw.what());
    start_over();
  }
}

void CascadeTracker::start_over() {
  run_.reset();
  view_.publish(state_ = nullptr);
  dropped_.clear();
  retired_.clear();
  store_.remove();
}

// Only a ready index has a description, so any other begins again.
void CascadeTracker::read_indexes() {
  CascadeState state{.store = std::make_shared<CascadeStore>(store_.store())};
  std::set<IndexId> ready;
  for (KeyRange rest = FollowIndex::descriptions(); rest.first < rest.end;) {
    for (const StoreEntry& entry : store_.editor().take(rest)) {
      const IndexId id = state.indexes.insert(decode_child_index(entry.value)).first->second.id;
      ready.insert(id);
      next_index_ = std::max(next_index_, id + 1);
    }
  }
  for (KeyRange rest = FollowIndex::all_contents();;) {
    const std::vector<StoreEntry> entries = store_.editor().take(rest);
    if (entries.empty()) break;
    const IndexId id = FollowIndex::id_in(entries.front().key);
    next_index_ = std::max(next_index_, id + 1);
    state.store->discard(ready.contains(id) ? keys_of(id).journal() : FollowIndex::contents(id));
    rest.first = FollowIndex::contents(id).end;
  }
  view_.publish(state_ = std::make_shared<const CascadeState>(std::move(state)));
}

bool CascadeTracker::is_concerned_by(const Catalog& catalog) {
  for (const TableId id : catalog.tables().differing_keys(catalog_.tables())) {
    const Table* table = catalog.table(id);
    children_.erase(id);
    if (table != nullptr && !table->cascading_keys.empty()) children_.insert(id);
  }
  catalog_ = catalog;
  return !children_.empty() || (state_ && !state_->indexes.empty());
}

void CascadeTracker::take_scheme(const Catalog& catalog, const Routing& routing, const CatalogChange& change) {
  CascadeState next = plan_cascades(catalog, children_, routing);
  for (auto& [table, index] : next.indexes) {
    const ChildIndex* known = state_ && state_->indexes.contains(table) ? &state_->indexes.at(table) : nullptr;
    // The tracker's own event has the copies load again, and says nothing of the index.
    const bool is_rewritten = !is_announcing_ && std::ranges::count(change.rewritten, table) > 0;
    if (known != nullptr && !is_rewritten && known->stage != Stage::Unread && may_go_on(*known, index)) {
      index = {known->id, known->spec, known->stage, index.definition};
    } else if (std::ranges::count(change.born, table) > 0) {
      renew(index, Stage::Ready);
    }
  }
  if (state_) next.waiting = state_->waiting;
  move_to(std::move(next));
}

void CascadeTracker::renew(ChildIndex& index, Stage stage) {
  index.id = stage == Stage::Unread ? IndexId() : next_index_++;
  index.stage = stage;
}

void CascadeTracker::move_to(CascadeState next) {
  run_.reset();
  next.store = state_ ? state_->store : nullptr;
  if (!next.store && !next.indexes.empty()) {
    if (!store_.is_open()) store_.create();
    next.store = std::make_shared<CascadeStore>(store_.store());
  }
  const CascadeState none;
  const CascadeState& before = state_ ? *state_ : none;
  for (const auto& [table, index] : before.indexes) {
    if (index.stage == Stage::Unread || index_with_id(next, table, index.id) != nullptr) continue;
    dropped_.push_back(index.id);
    if (index.stage != Stage::Ready) continue;
    store_.editor().put(keys_of(index.id).description_key(), std::nullopt, encode_child_index(table, index));
  }
  for (const auto& [table, index] : next.indexes) {
    const ChildIndex* known = index_with_id(before, table, index.id);
    if (index.stage != Stage::Ready || (known != nullptr && known->stage == Stage::Ready)) continue;
    store_.editor().put(keys_of(index.id).description_key(), encode_child_index(table, index), std::nullopt);
  }
  std::erase_if(next.waiting, [&](TableId table) {
    return !next.indexes.contains(table) || next.indexes.at(table).stage == Stage::Ready;
  });
  state_ = std::make_shared<const CascadeState>(std::move(next));
}

bool CascadeTracker::concerns(TableId table) const {
  return state_ && (state_->indexes.contains(table) || state_->links.contains(table));
}

CascadeRun& CascadeTracker::run() {
  if (run_) return *run_;
  CascadeRun::Outlets outlets{
      .route = [this](TableId table, Operation operation, const auto& before,
                      const auto& after) { live_.router(table).route(operation, before, after, live_.lane()); },
      .journal = [this](const ChildIndex& index, std::string_view entry) { add_to_journal(index, entry); },
      .pace = pace_};
  return run_.emplace(state_, store_.editor(), std::move(outlets));
}

void CascadeTracker::add_to_journal(const ChildIndex& index, std::string_view entry) {
  std::string value;
  put_varint(value, live_.lane().open_commit().transaction);
  store_.editor().put(keys_of(index.id).journal(next_entry_++).first, value.append(entry), std::nullopt);
}

void CascadeTracker::route(TableId table, Operation operation, const std::vector<Cell>& before,
                           const std::vector<Cell>& after, bool cascades) {
  live_.router(table).route(operation, before, after, live_.lane());
  if (!concerns(table)) return;
  run().change(table, operation, before, after, cascades);
  announce_losses();
}

void CascadeTracker::miss(TableId table, const std::string& reason) {
  if (!state_ || !state_->indexes.contains(table)) return;
  run().lose(table, reason);
  announce_losses();
}

void CascadeTracker::announce_losses() {
  CascadeRun::Losses losses = run().take_losses();
  std::erase_if(losses.tables, [&](const auto& lost) { return state_->waiting.contains(lost.first); });
  std::erase_if(losses.indexes, [&](TableId table) { return state_->indexes.at(table).stage == Stage::Unread; });
  if (losses.empty()) return;
  CascadeState next = *state_;
  SchemeChange event;
  for (const TableId table : losses.indexes) renew(next.indexes.at(table), Stage::Unread);
  for (const auto& [table, reason] : losses.tables) {
    log::info("{} loads again, as a foreign key may have changed it: {}",
              next.indexes.at(table).definition->table->name.text(), reason);
    next.waiting.insert(table);
    event.change.rewritten.push_back(table);
  }
  move_to(std::move(next));
  if (event.change.empty()) return;
  is_announcing_ = true;
  live_.put_event(event);
  is_announcing_ = false;
}

void CascadeTracker::truncate(TableId table) {
  if (!state_ || !state_->indexes.contains(table)) return;
  CascadeState next = *state_;
  renew(next.indexes.at(table), Stage::Ready);
  move_to(std::move(next));
}

void CascadeTracker::distrust(TableId table) {
  if (!state_ || !state_->indexes.contains(table)) return;
  CascadeState next = *state_;
  renew(next.indexes.at(table), Stage::Unread);
  move_to(std::move(next));
}

void CascadeTracker::commit_alone(CascadeState next) {
  const SourcePosition position = live_.lane().source_position();
  live_.lane().begin({.source_position = position});
  move_to(std::move(next));
  live_.commit(position);
  live_.lane().mark_soon();
}

std::optional<ChildIndex> CascadeTracker::begin_reading(TableId table) {
  if (!state_ || !state_->indexes.contains(table) || state_->indexes.at(table).stage == Stage::Ready ||
      live_.scheme().stale.contains(table)) {
    return std::nullopt;
  }
  CascadeState next = *state_;
  renew(next.indexes.at(table), Stage::Reading);
  commit_alone(std::move(next));
  return state_->indexes.at(table);
}

bool CascadeTracker::catch_up(CascadeCatchUp& progress) {
  if (!state_ || index_with_id(*state_, progress.table, progress.index) == nullptr) return true;
  const FollowIndex keys = keys_of(progress.index);
  const uint64_t end = next_entry_;
  uint64_t budget = kJournalEntriesInStep + end - std::exchange(progress.last_end, end).value_or(end);
  KeyRange rest = keys.journal(progress.next_entry, end);
  while (rest.first < rest.end && budget > 0) {
    for (const StoreEntry& stored : store_.editor().take(rest)) {
      ByteReader entry(stored.value);
      if (!progress.snapshot.saw(TransactionId(entry.varint()))) run().replay(progress.table, entry.rest());
      progress.next_entry =
          ByteReader(std::string_view(stored.key).substr(stored.key.size() - sizeof end)).big_endian<uint64_t>() + 1;
      budget -= std::min<uint64_t>(budget, 1);
    }
  }
  const bool has_failed = run().take_losses().indexes.contains(progress.table);
  const bool is_done = has_failed || rest.first >= rest.end;
  CascadeState next = *state_;
  if (has_failed) renew(next.indexes.at(progress.table), Stage::Unread);
  if (is_done && !has_failed) next.indexes.at(progress.table).stage = Stage::Ready;
  commit_alone(std::move(next));
  if (is_done) state_->store->discard(keys.journal());
  return is_done;
}

void CascadeTracker::commit(FrameNumber frame) {
  if (!state_) return;
  store_.commit(frame);
  for (const IndexId id : std::exchange(dropped_, {})) retired_.push_back({frame, FollowIndex::contents(id)});
  if (state_ != view_.state()) view_.publish(state_);
}

void CascadeTracker::abort() {
  run_.reset();
  store_.abort();
  state_ = view_.state();
  dropped_.clear();
  is_announcing_ = false;
}

void CascadeTracker::forget_before(FrameNumber frame) {
  store_.forget_before(frame);
  for (; !retired_.empty() && retired_.front().frame < frame; retired_.pop_front()) {
    view_.state()->store->discard(retired_.front().keys);
  }
}

}  // namespace fanlog
