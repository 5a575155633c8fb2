// An index is built while the source goes on changing its table. From a marker on, capture puts those changes into a
// journal, and with them what each parent's change asks of the table. The table is then read under one snapshot, and
// the entries that it did not see are replayed. Ranges under several snapshots would not do: an entry such as "the rows
// beneath 1 move to 2" gives another result when it is applied twice.

#include "origin/cascade/cascade_builder.h"

#include <algorithm>

#include "origin/cascade/cascade_tracker.h"
#include "origin/load/visibility.h"
#include "origin/marker_wait.h"
#include "origin/stream/live_writer.h"
#include "support/log.h"

namespace fanlog {
namespace {

constexpr uint64_t kRowsBetweenLooks = 4096;
constexpr std::chrono::seconds kReadWorthShowing{10};

std::string cascade_subject(TableId table) { return fmt::format("cascades {}", table); }

class ChildRead {
 public:
  ChildRead(const OriginContext& origin, Source& source, const std::stop_token& stop)
      : origin_(origin), source_(source), stop_(stop) {}

  void run(TableId table) {
    require_room_for_index(origin_.folder);
    const MarkerWait markers(origin_, source_, stop_);
    const std::unique_ptr<ReadSession> session = source_.connect_for_reading(origin_, ReadPurpose::Load, stop_);
    std::optional<ChildIndex> index;
    markers.run(*session, [&](LiveWriter& live) { index = live.cascades().begin_reading(table); });
    if (!index) return;
    await_visible_commits(*session, origin_, stop_);
    CascadeCatchUp progress{table, index->id};
    if (!read(*session, *index, progress)) return;
    for (bool is_done = false; !is_done;) {
      markers.run(*session, [&](LiveWriter& live) { is_done = live.cascades().catch_up(progress); });
    }
    log::info("read {} rows of {} for its foreign keys", count_, index->definition->table->name.text());
  }

 private:
  // Returns false if the index is no longer wanted.
  bool read(ReadSession& session, const ChildIndex& index, CascadeCatchUp& progress) {
    const std::shared_ptr<const CascadeState> state = origin_.live.cascades().state();
    if (!is_wanted(progress)) return false;
    StoreEditor editor(state->store->store());
    ChildRows rows(index);
    ChildRows::Found none;
    const std::unique_ptr<TableReader> reader =
        session.read_table(*index.definition->table, {.in_one_snapshot = true, .may_keep_snapshot = true});
    for (bool is_first = true; is_first || !reader->done(); is_first = false) {
      progress.snapshot = reader->begin_range().snapshot;
      session.require_current_definition(progress.table);
      while (const std::vector<Cell>* row = reader->next_row()) {
        if (!rows.apply(editor, Operation::Insert, {}, *row, none)) throw Error("two of its rows have the same key");
        if (++count_ % kRowsBetweenLooks != 0) continue;
        if (stop_.stop_requested()) throw Unavailable("interrupted");
        if (!is_wanted(progress)) return false;
        require_room_for_index(origin_.folder);
      }
    }
    editor.flush();
    return true;
  }

  bool is_wanted(const CascadeCatchUp& progress) const {
    const std::shared_ptr<const CascadeState> state = origin_.live.cascades().state();
    return state && state->indexes.contains(progress.table) && state->indexes.at(progress.table).id == progress.index;
  }

  const OriginContext& origin_;
  Source& source_;
  const std::stop_token& stop_;
  uint64_t count_ = 0;
};

}  // namespace

void CascadeBuilder::step(const StreamScheme& scheme) {
  const std::shared_ptr<const CascadeState> state = origin_.live.cascades().state();
  if (is_working_ || !state || !state->store) return;
  std::erase_if(retries_, [&](const auto& retry) {
    const auto index = state->indexes.find(retry.first);
    const bool is_over = index == state->indexes.end() || index->second.stage == ChildIndex::Stage::Ready;
    if (is_over) origin_.troubles().cure(Activity::Catalog, cascade_subject(retry.first));
    return is_over;
  });
  // Garbage goes first, or a table that keeps failing would fill the disk with its attempts.
  if (std::vector<KeyRange> garbage = state->store->take_garbage(); !garbage.empty()) {
    return start([this, store = state->store->store(), ranges = std::move(garbage)] {
      for (const KeyRange& keys : ranges) store->erase(keys, stop_);
    });
  }
  if (const std::optional<TableId> table = choose(*state, scheme)) {
    start([this, id = *table, name = state->indexes.at(*table).definition->table->name.text()] { build(id, name); });
  }
}

// A cascade through a table that is not ready voids the indexes beneath it, so parents go first. In a cycle, any does.
std::optional<TableId> CascadeBuilder::choose(const CascadeState& state, const StreamScheme& scheme) {
  const auto is_missing = [&](TableId table) {
    return state.indexes.contains(table) && state.indexes.at(table).stage != ChildIndex::Stage::Ready;
  };
  std::optional<TableId> chosen;
  for (const auto& [table, index] : state.indexes) {
    if (!is_missing(table) || scheme.stale.contains(table) || steady_now() < retries_[table].at) continue;
    chosen = table;
    const auto has_missing_parent = [&](const CascadingKey& each) {
      return each.key.parent != *chosen && is_missing(each.key.parent);
    };
    if (std::ranges::none_of(index.definition->table->cascading_keys, has_missing_parent)) break;
  }
  return chosen;
}

void CascadeBuilder::start(std::function<void()> work) {
  is_working_ = true;
  thread_ = Thread([this, run = std::move(work)](const std::stop_token&) {
    log::or_die(run);
    is_working_ = false;
    origin_.queue.signals().wake();
  });
}

void CascadeBuilder::build(TableId table, const std::string& name) {
  const TroubleScope shown(
      origin_.troubles(),
      {Activity::Catalog, "reading for cascades", Severity::Warning,
       fmt::format("the origin reads {} to follow its foreign keys, and a cascade meanwhile has it loaded again",
                   name)},
      kReadWorthShowing);
  try {
    ChildRead(origin_, source_, stop_).run(table);
  } catch (Error& trouble) {
    if (stop_.stop_requested()) return;
    trouble.add_context(fmt::format("cannot read {} to follow its foreign keys", name));
    // DDL that the stream has yet to reach fails a read too, and that mends itself.
    origin_.troubles().raise(Trouble::of(Activity::Catalog, cascade_subject(table), trouble), std::chrono::seconds(2));
  }
  Retry& retry = retries_[table];
  retry.at = steady_now() + retry.backoff.next();
}

}  // namespace fanlog
