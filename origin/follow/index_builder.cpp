// An index is built while the source goes on changing its table. From the moment that the index exists, capture puts
// those changes into its journal. The table is read after that, as for a load, and the journal is then replayed over
// the rows. The replay ends at a marker that was written after the last snapshot, so the index is exact from there on.

#include "origin/follow/index_builder.h"

#include "origin/load/visibility.h"
#include "origin/marker_wait.h"
#include "origin/stream/live_writer.h"
#include "support/log.h"

namespace fanlog {
namespace {

constexpr uint64_t kRowsBetweenChecks = 4096;
constexpr std::chrono::seconds kBuildWorthShowing{10};
constexpr std::string_view kBuildSubject = "follow ";

std::string subject_of(const FollowIndex& index) { return fmt::format("{}{}", kBuildSubject, index.id); }

class IndexBuild {
 public:
  IndexBuild(const OriginContext& origin, Source& source, const FollowIndex& index, const std::stop_token& stop)
      : origin_(origin), source_(source), stop_(stop), table_(*index.definition->table), rows_(index) {}

  // Returns false if the table's changes are not captured yet.
  bool run() {
    const std::shared_ptr<Store> store = origin_.live.follow().store();
    if (!store->erase(rows_.index().rows(), stop_)) throw Unavailable("interrupted");
    require_room_for_index(origin_.folder);
    const MarkerWait markers(origin_, source_, stop_);
    const std::unique_ptr<ReadSession> session = source_.connect_for_reading(origin_, ReadPurpose::Load, stop_);
    if (!session->is_captured(table_)) return false;
    await_visible_commits(*session, origin_, stop_);
    IndexCatchUp progress{.index = rows_.index().id};
    if (!read(*session, progress)) return true;
    for (bool is_done = false; !is_done;) {
      markers.run(*session, [&](LiveWriter& live) { is_done = live.catch_up_index(progress); });
    }
    log::info("read {} rows of {} for `follow`", count_, table_.name.text());
    return true;
  }

 private:
  // Returns false if the index is no longer wanted.
  bool read(ReadSession& session, IndexCatchUp& progress) {
    StoreEditor editor(origin_.live.follow().store());
    const std::unique_ptr<TableReader> reader =
        session.read_table(table_, {.in_one_snapshot = rows_.index().spec.counts_copies(), .may_keep_snapshot = true});
    IndexEntry entry;
    for (bool is_first = true; is_first || !reader->done(); is_first = false) {
      const TableRange range = reader->begin_range();
      session.require_current_definition(table_.id);
      if (is_first) progress.snapshot = range.snapshot;
      while (const std::vector<Cell>* row = reader->next_row()) {
        if (rows_.make_entry(*row, entry)) rows_.add(editor, entry, IndexRows::Doubt::No);
        if (++count_ % kRowsBetweenChecks != 0) continue;
        if (stop_.stop_requested()) throw Unavailable("interrupted");
        if (origin_.live.follow().state()->index(progress.index) == nullptr) return false;
        require_room_for_index(origin_.folder);
      }
    }
    editor.flush();
    return true;
  }

  const OriginContext& origin_;
  Source& source_;
  const std::stop_token& stop_;
  const Table& table_;
  IndexRows rows_;
  uint64_t count_ = 0;
};

}  // namespace

void IndexBuilder::step(const SourceWatch& watch) {
  if (is_working_) return;
  const std::shared_ptr<const FollowState> state = origin_.live.follow().state();
  std::erase_if(retries_, [&](const auto& retry) {
    const FollowIndex* index = state->index(retry.first);
    const bool is_over = index == nullptr || index->is_ready;
    if (is_over) origin_.troubles().cure(Activity::Catalog, subject_of({.id = retry.first}));
    return is_over;
  });
  for (const auto& entry : state->indexes) {
    const FollowIndex& index = entry.second;
    if (index.is_ready || watch.withholds(*index.definition->table) || steady_now() < retries_[index.id].at) continue;
    return start([this, index] { build(index); });
  }
  if (origin_.live.follow().has_garbage()) start([this] { erase_garbage(); });
}

void IndexBuilder::start(std::function<void()> work) {
  is_working_ = true;
  thread_ = Thread([this, run = std::move(work)](const std::stop_token&) {
    log::or_die(run);
    is_working_ = false;
    origin_.queue.signals().wake();
  });
}

void IndexBuilder::build(const FollowIndex& index) {
  const std::string name = index.definition->table->name.text();
  const TroubleScope shown(origin_.troubles(),
                           {Activity::Catalog, "reading for follow", Severity::Warning,
                            fmt::format("the origin reads {} for `follow`, and the loads that need it wait", name)},
                           kBuildWorthShowing);
  try {
    if (IndexBuild(origin_, source_, index, stop_).run()) return;
  } catch (Error& trouble) {
    if (stop_.stop_requested()) return;
    trouble.add_context(fmt::format("cannot read {} for `follow`", name));
    // DDL that the stream has yet to reach fails a read too, and that mends itself.
    origin_.troubles().raise(Trouble::of(Activity::Catalog, subject_of(index), trouble), std::chrono::seconds(2));
  }
  Retry& retry = retries_[index.id];
  retry.at = steady_now() + retry.backoff.next();
}

// What a stop leaves is found again at the next start.
void IndexBuilder::erase_garbage() {
  const std::shared_ptr<Store> store = origin_.live.follow().store();
  for (KeyRange& keys : origin_.live.follow().take_garbage()) store->erase(std::move(keys), stop_);
}

}  // namespace fanlog
