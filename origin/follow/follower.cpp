#include "origin/follow/follower.h"

#include <algorithm>

#include "origin/follow/store_keys.h"
#include "support/log.h"

namespace fanlog {
namespace {

// A step of catching up holds capture up, so it takes only this many entries more than have come since the last.
constexpr uint64_t kEntriesInStep = 50'000;

bool has_follow_rules(const Topology& topology) {
  return std::ranges::any_of(topology.nodes, [](const auto& node) {
    return std::ranges::any_of(node.second.rules.table_rules,
                               [](const auto& rule) { return !rule.second.follow.table.empty(); });
  });
}

std::string encode_tables(const std::set<TableId>& tables) {
  std::string bytes;
  for (const TableId table : tables) put_varint(bytes, table);
  return bytes;
}

}  // namespace

Follower::Follower(std::filesystem::path folder, FollowView& view, Troubles& troubles, Cascade::Outlets outlets)
    : view_(view),
      outlets_(std::move(outlets)),
      store_(std::move(folder), "the rows that `follow` keeps", troubles),
      state_(view.state()) {}

// The store must not outlive its LaneStore.
Follower::~Follower() {
  const std::lock_guard lock(view_.mutex_);
  view_.store_.reset();
}

void Follower::recover(FrameNumber next_frame, const StreamScheme& scheme) {
  if (!has_follow_rules(scheme.topology) || !store_.exists()) return start_over();
  try {
    store_.recover(next_frame);
    share_store();
    read_indexes();
  } catch (const Error& flaw) {
    log::warning("the rows for `follow` in {} are read anew, and their sinks load them again: {}",
                 store_.folder().string(), flaw.what());
    start_over();
  }
}

void Follower::start_over() {
  cascade_.reset();
  state_ = std::make_shared<const FollowState>();
  is_state_uncommitted_ = false;
  dropped_.clear();
  retired_.clear();
  journals_.clear();
  journal_readers_.clear();
  {
    const std::lock_guard lock(view_.mutex_);
    view_.state_ = state_;
    view_.store_.reset();
    view_.garbage_.clear();
  }
  store_.remove();
}

void Follower::share_store() {
  const std::lock_guard lock(view_.mutex_);
  view_.store_ = store_.store();
}

// An index that was being built is left out, and so begins again.
void Follower::read_indexes() {
  FollowState state;
  StoreChanges unfinished;
  for (KeyRange rest = FollowIndex::descriptions(); rest.first < rest.end;) {
    for (const StoreEntry& entry : store_.editor().take(rest)) {
      FollowIndex index = decode_index(entry.value);
      next_index_ = std::max(next_index_, index.id + 1);
      if (index.is_ready) {
        state.indexes.emplace(index.spec, std::move(index));
      } else {
        unfinished.set(entry.key, std::nullopt);
      }
    }
  }
  view_.store()->write(unfinished, Store::Sync::No);
  if (std::string dormant; store_.editor().get(store_keys::kDormant, dormant)) {
    for (ByteReader reader(dormant); !reader.done();) state.dormant.emplace(reader.varint());
  }
  for (KeyRange rest = FollowIndex::all_contents();;) {
    const std::vector<StoreEntry> entries = store_.editor().take(rest);
    if (entries.empty()) break;
    const IndexId id = FollowIndex::id_in(entries.front().key);
    next_index_ = std::max(next_index_, id + 1);
    const FollowIndex* index = state.index(id);
    if (index != nullptr) view_.store()->erase(index->journal(), {});
    if (index == nullptr) discard(FollowIndex::contents(id));
    rest.first = FollowIndex::contents(id).end;
  }
  state_ = std::make_shared<const FollowState>(std::move(state));
  const std::lock_guard lock(view_.mutex_);
  view_.state_ = state_;
}

bool Follower::is_concerned_by(const StreamScheme& scheme) const {
  return !state_->indexes.empty() || !state_->views.empty() || !state_->dormant.empty() ||
         has_follow_rules(scheme.topology);
}

FollowIndex Follower::make_index(const IndexSpec& spec, DefinitionPtr definition) {
  FollowIndex index{.id = next_index_++, .spec = spec};
  index.adopt(std::move(definition));
  return index;
}

Follower::Reloads Follower::take_scheme(const StreamScheme& scheme, Routing::Views following,
                                        const std::vector<TableId>& rewritten) {
  FollowState next{.views = std::move(following)};
  std::set<TableId> outdated = next.find_dormant(*state_);
  outdated.insert(rewritten.begin(), rewritten.end());
  std::map<IndexSpec, DefinitionPtr> needed;
  for (const auto& [sink, view] : next.views) add_needed_indexes(*view, needed);
  for (const auto& [spec, definition] : needed) {
    // The changes of a stale table do not reach this.
    if (scheme.stale.contains(spec.table) || scheme.stale.contains(SchemeChange::kUnknownTables)) continue;
    const auto known = state_->indexes.find(spec);
    std::optional<FollowIndex> index;
    if (known != state_->indexes.end() && !outdated.contains(spec.table)) index = known->second;
    next.indexes.emplace(spec, index && index->adopt(definition) ? std::move(*index) : make_index(spec, definition));
  }
  return move_to(std::move(next));
}

Follower::Reloads Follower::move_to(FollowState next) {
  cascade_.reset();
  if (!store_.is_open() && !next.views.empty()) {
    store_.create();
    share_store();
  }
  for (const auto& [spec, index] : state_->indexes) {
    if (next.index(index.id) != nullptr) continue;
    store_.editor().put(index.description_key(), std::nullopt, encode_index(index));
    dropped_.push_back(index.id);
  }
  for (const auto& [spec, index] : next.indexes) {
    const FollowIndex* known = state_->index(index.id);
    const std::optional<std::string> former = known != nullptr ? std::optional(encode_index(*known)) : std::nullopt;
    if (const std::string now = encode_index(index); now != former)
      store_.editor().put(index.description_key(), now, former);
    if (!index.is_ready) journals_.try_emplace(index.id, 0);
  }
  if (next.dormant != state_->dormant) {
    store_.editor().put(store_keys::kDormant, encode_tables(next.dormant), encode_tables(state_->dormant));
  }
  may_wake_ = !next.dormant.empty();
  next.find_waiting();
  std::map<TableId, Audience> newly_waiting;
  for (const auto& [table, sink] : next.waiting) {
    if (!state_->waits(table, sink)) newly_waiting[table].push_back(sink);
  }
  state_ = std::make_shared<const FollowState>(std::move(next));
  is_state_uncommitted_ = true;
  Reloads reloads;
  for (const auto& [table, sinks] : newly_waiting) reloads[sinks].tables.push_back(table);
  return reloads;
}

bool Follower::observes(TableId table) const {
  const auto first = state_->indexes.lower_bound(IndexSpec{.table = table});
  return first != state_->indexes.end() && first->first.table == table;
}

void Follower::change(TableId table, TransactionId transaction, Operation operation, std::span<const Cell> before,
                      std::span<const Cell> after, RouteOutput& out) {
  if (operation != Operation::Truncate) return cascade().change(table, transaction, operation, before, after, out);
  settle(out);
  truncate(table);
}

Cascade& Follower::cascade() {
  if (!cascade_) cascade_.emplace(state_->indexes, state_->served(), journals_, store_.editor(), outlets_);
  return *cascade_;
}

// Tables wake one at a time, or the rows beneath two of them would be sent twice.
void Follower::settle(RouteOutput& out) {
  if (cascade_) cascade_->admit_deferred_parents(out);
  while (const std::optional<TableId> table = may_wake_ ? state_->find_waking() : std::nullopt) {
    FollowState next = *state_;
    next.dormant.erase(*table);
    move_to(std::move(next));
    cascade().admit_all_parents(*table, out);
  }
  may_wake_ = false;
}

// The source truncates a table only together with all whose foreign keys point to it, so no row has to move.
void Follower::truncate(TableId table) {
  FollowState next = *state_;
  for (auto& [spec, index] : next.indexes) {
    if (spec.table != table) continue;
    index = make_index(spec, index.definition);
    index.is_ready = true;
  }
  move_to(std::move(next));
}

void Follower::commit(FrameNumber frame) {
  store_.commit(frame);
  if (!journal_readers_.empty()) end_unwanted_journals();
  if (!std::exchange(is_state_uncommitted_, false)) return;
  for (const IndexId id : std::exchange(dropped_, {})) {
    retired_.push_back({frame, FollowIndex::contents(id)});
    journals_.erase(id);
  }
  const std::lock_guard lock(view_.mutex_);
  view_.state_ = state_;
}

void Follower::abort() {
  cascade_.reset();
  store_.abort();
  state_ = view_.state();
  is_state_uncommitted_ = may_wake_ = false;
  dropped_.clear();
  std::erase_if(journals_, [&](const auto& journal) { return state_->index(journal.first) == nullptr; });
}

void Follower::forget_before(FrameNumber frame) {
  store_.forget_before(frame);
  for (; !retired_.empty() && retired_.front().frame < frame; retired_.pop_front()) discard(retired_.front().keys);
}

void Follower::discard(KeyRange keys) {
  const std::lock_guard lock(view_.mutex_);
  view_.garbage_.push_back(std::move(keys));
}

FollowSnapshot Follower::snapshot(SourcePosition anchor) {
  if (!store_.is_open()) return {state_, nullptr, std::move(anchor)};
  store_.editor().flush();
  return {state_, view_.store()->snapshot(), std::move(anchor)};
}

// Rows with a key come from many snapshots. Every change has its whole row, so replaying all of them converges. Rows
// without a key come from one snapshot, and need exactly the changes that it did not see.
bool Follower::catch_up(IndexCatchUp& progress) {
  const FollowIndex* index = state_->index(progress.index);
  if (index == nullptr || index->is_ready) return true;
  IndexRows rows(*index);
  const uint64_t end = journals_.at(index->id);
  const uint64_t step = kEntriesInStep + end - std::exchange(progress.last_end, end).value_or(end);
  const uint64_t step_end = std::min(end, progress.next_entry + step);
  for (KeyRange rest = index->journal(progress.next_entry, step_end); rest.first < rest.end;) {
    for (const StoreEntry& stored : store_.editor().take(rest)) {
      const IndexChange change = decode_journal_entry(stored.value);
      if (index->spec.counts_copies() && progress.snapshot.saw(change.transaction)) continue;
      change.adds ? rows.add(store_.editor(), change.entry, IndexRows::Doubt::Yes)
                  : rows.remove(store_.editor(), change.entry, IndexRows::Doubt::Yes);
    }
  }
  // A builder that starts again erases the rows, and must find all of them.
  store_.editor().flush();
  progress.next_entry = step_end;
  if (step_end < end) return false;
  FollowState next = *state_;
  next.indexes.at(index->spec).is_ready = true;
  discard(index->journal(0, end));
  first_free_entry_ = std::max(first_free_entry_, end);
  journals_.erase(index->id);
  move_to(std::move(next));
  return true;
}

std::shared_ptr<const uint64_t> Follower::keep_journal(IndexId index) {
  cascade_.reset();
  auto first = std::make_shared<const uint64_t>(journals_.try_emplace(index, first_free_entry_).first->second);
  journal_readers_.emplace(index, first);
  return first;
}

void Follower::end_unwanted_journals() {
  for (auto reader = journal_readers_.begin(); reader != journal_readers_.end();) {
    const IndexId id = reader->first;
    reader = reader->second.expired() ? journal_readers_.erase(reader) : std::next(reader);
    const auto journal = journals_.find(id);
    if (journal_readers_.contains(id) || journal == journals_.end()) continue;
    cascade_.reset();
    store_.editor().flush();
    discard(FollowIndex{.id = id}.journal(0, journal->second));
    first_free_entry_ = std::max(first_free_entry_, journal->second);
    journals_.erase(journal);
  }
}

Follower::Reloads Follower::rebuild(IndexId index) {
  FollowState next = *state_;
  for (auto& [spec, each] : next.indexes) {
    if (each.id == index) each = make_index(spec, each.definition);
  }
  return move_to(std::move(next));
}

}  // namespace fanlog
