// The digest of an index is the sum of its rows' hashes. The source is read under one snapshot between two markers, and
// the index keeps a journal meanwhile. Taking the changes that the snapshot did not see out of the index's digest at
// the second marker must give the source's.

#include "origin/follow/index_check.h"

#include <algorithm>

#include "origin/load/visibility.h"
#include "origin/stream/live_writer.h"
#include "support/log.h"

namespace fanlog {
namespace {

class IndexCheck {
 public:
  IndexCheck(const OriginContext& origin, ReadSession& session, const MarkerWait& markers, const std::stop_token& stop)
      : origin_(origin), session_(session), markers_(markers), stop_(stop) {}

  // Has the index built anew if it is wrong.
  bool is_right(const IndexSpec& spec) {
    std::optional<FollowIndex> index;
    std::shared_ptr<const uint64_t> journal_from;
    markers_.run(session_, [&](LiveWriter& live) {
      const std::shared_ptr<const FollowState> state = live.view().follow().state();
      if (!state->indexes.contains(spec) || !state->indexes.at(spec).is_ready) return;
      index = state->indexes.at(spec);
      journal_from = live.keep_index_journal(index->id);
    });
    if (!index) throw Unavailable("the origin is still reading a table for `follow`");
    await_visible_commits(session_, origin_, stop_);
    IndexRows rows(*index);
    const auto [read_by, on_source] = read_source(rows);

    FollowSnapshot end;
    markers_.run(session_, [&](LiveWriter& live) { end = live.follow_snapshot(); });
    const FollowIndex* later = end.state->index(index->id);
    if (later == nullptr || later->columns != index->columns) throw Unavailable("a table changed during its audit");
    if (sum_rows(rows, *end.store) - sum_unseen(rows, *end.store, *journal_from, read_by) == on_source) return true;
    markers_.run(session_, [&](LiveWriter& live) { live.rebuild_index(index->id); });
    return false;
  }

  uint64_t rows_read() const { return rows_read_; }

 private:
  std::pair<Snapshot, uint64_t> read_source(IndexRows& rows) {
    const std::unique_ptr<TableReader> reader =
        session_.read_table(*rows.index().definition->table, {.in_one_snapshot = true});
    const TableRange range = reader->begin_range();
    uint64_t sum = 0;
    rows_read_ = 0;
    IndexEntry entry;
    while (const std::vector<Cell>* row = reader->next_row()) {
      require_no_stop();
      ++rows_read_;
      if (rows.make_entry(*row, entry)) sum += rows.hash(entry.key, *row);
    }
    return {range.snapshot, sum};
  }

  uint64_t sum_rows(IndexRows& rows, StoreReader& store) {
    uint64_t sum = 0;
    for (KeyRange rest = rows.index().rows(); rest.first < rest.end; require_no_stop()) {
      for (const StoreEntry& entry : store.take(rest)) {
        if (const uint64_t copies = rows.unpack(entry.value, cells_)) sum += copies * rows.hash(entry.key, cells_);
      }
    }
    return sum;
  }

  uint64_t sum_unseen(IndexRows& rows, StoreReader& store, uint64_t first_entry, const Snapshot& snapshot) {
    uint64_t sum = 0;
    for (KeyRange rest = rows.index().journal(first_entry); rest.first < rest.end; require_no_stop()) {
      for (const StoreEntry& stored : store.take(rest)) {
        const IndexChange change = decode_journal_entry(stored.value);
        if (snapshot.saw(change.transaction)) continue;
        rows.unpack_record(change.entry.record, cells_);
        const uint64_t hash = rows.hash(change.entry.key, cells_);
        sum = change.adds ? sum + hash : sum - hash;
      }
    }
    return sum;
  }

  void require_no_stop() const {
    if (stop_.stop_requested()) throw Unavailable("interrupted");
  }

  const OriginContext& origin_;
  ReadSession& session_;
  const MarkerWait& markers_;
  const std::stop_token& stop_;
  std::vector<Cell> cells_;
  uint64_t rows_read_ = 0;
};

}  // namespace

IndexVerdict check_indexes(const Routing::Views& views, const OriginContext& origin, ReadSession& session,
                           const MarkerWait& markers, const std::stop_token& stop) {
  std::map<IndexSpec, DefinitionPtr> needed;
  for (const auto& [sink, view] : origin.live.follow().state()->served()) {
    const auto is_asked = [&, id = view->id(), own = sink](const auto& asked) {
      return asked.first == own && asked.second->id() == id;
    };
    if (std::ranges::any_of(views, is_asked)) add_needed_indexes(*view, needed);
  }
  IndexCheck check(origin, session, markers, stop);
  IndexVerdict verdict;
  for (const auto& [spec, definition] : needed) {
    const bool is_right = check.is_right(spec);
    if (spec.table == views.front().second->id()) verdict.rows = check.rows_read();
    if (is_right) continue;
    const std::string& name = verdict.wrong_table.emplace(definition->table->name.text());
    log::warning("the origin's rows of {} for `follow` differ from the source's, so it reads them anew", name);
    break;
  }
  return verdict;
}

}  // namespace fanlog
