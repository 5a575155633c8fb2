#include "sink/load/load_merger.h"

#include <algorithm>

#include "sink/apply/change_batch.h"
#include "sink/apply/feed_batch.h"
#include "sink/apply/live_lane.h"
#include "support/log.h"

namespace fanlog {
namespace {

bool moves_unchanged_cell(const Change& change) {
  if (change.operation != Operation::Update || change.before.empty()) return false;
  for (ByteReader row(change.after); !row.done();) {
    if (take_cell(row).is_unchanged()) return true;
  }
  return false;
}

bool defeats_pieces(const RowSection& section, const TableLoad& load) {
  if (!load.many_snapshots) return false;
  return std::any_of(section.transactions.begin(), section.transactions.end(), [&](const auto& transaction) {
    const std::span<const Change> changes = section.changes_of(transaction);
    return transaction.commit.source_position < load.anchor &&
           !load.first_snapshot.saw(transaction.commit.transaction) &&
           std::any_of(changes.begin(), changes.end(), moves_unchanged_cell);
  });
}

class Merger {
 public:
  Merger(Replica& replica, const std::vector<TableId>& tables)
      : replica_(replica), tables_(tables.begin(), tables.end()) {}

  void run(StreamQueue& queue, Recipient& recipient) {
    const FrameNumber end = replica_.progress()->position.frame;
    FrameNumber from = end;
    for (const TableId table : tables_) from = std::min(from, *replica_.loads().at(table).merge_from);
    Replay replay(queue, recipient, from, end);
    const auto wanted = [&](TableId table) {
      return tables_.contains(table) && replay.next_frame() >= *replica_.loads().at(table).merge_from;
    };
    Position start = replica_.progress()->position;
    for (bool enough = false; !replay.done() && (replay.in_transaction() || !enough);) {
      if (!replay.in_transaction()) start.frame = replay.next_frame();
      gather(start, replay.read(wanted));
      if (!batch_.is_full() && !feed_batch_.is_full()) continue;
      apply();
      enough = true;
    }
    apply();
    replay.done() && !restarted_ ? finish() : note_progress(replay);
    replica_.commit();
  }

 private:
  void gather(const Position& start, std::vector<RowSection> sections) {
    std::erase_if(sections, [&](const RowSection& section) { return !admit(section); });
    if (replica_.is_feed()) return feed_batch_.add_unseen(start, std::move(sections), replica_);
    for (RowSection& section : sections) {
      const Snapshot& known = replica_.loads().at(section.table).first_snapshot;
      batch_.add(std::move(section), known);
    }
  }

  void apply() {
    feed_batch_.publish(replica_);
    batch_.apply(replica_);
  }

  bool admit(const RowSection& section) {
    const TableId table = section.table;
    const TableLoad& load = replica_.loads().at(table);
    require_fit(section, replica_.view(table));
    if (!defeats_pieces(section, load)) return true;
    log::info("loading {} again in one piece, as keys of rows with large values changed during its load",
              replica_.view(table)->table().name.text());
    replica_.restart_load(table, true);
    tables_.erase(table);
    restarted_ = true;
    return false;
  }

  void note_progress(const Replay& replay) {
    for (const TableId table : tables_) {
      TableLoad& load = replica_.edit_load(table);
      load.merge_from = std::max(*load.merge_from, replay.next_frame());
      load.keep_from = std::max(load.keep_from, replay.oldest_open());
    }
  }

  void finish() {
    uint64_t rows = 0;
    for (const TableId table : tables_) rows += replica_.loads().at(table).rows;
    replica_.finish_loads({tables_.begin(), tables_.end()});
    const TableView& first = *replica_.view(*tables_.begin());
    log::info("loaded {} rows of {}", rows,
              tables_.size() == 1 ? first.table().name.text() : fmt::format("{} tables", tables_.size()));
  }

  Replica& replica_;
  std::set<TableId> tables_;
  ChangeBatch batch_;
  FeedBatch feed_batch_;
  // The others then wait for that table.
  bool restarted_ = false;
};

}  // namespace

void merge_loads(Replica& replica, StreamQueue& queue, Recipient& recipient, const std::vector<TableId>& tables) {
  Merger(replica, tables).run(queue, recipient);
}

}  // namespace fanlog
