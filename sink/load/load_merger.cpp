#include "sink/load/load_merger.h"

#include <algorithm>

#include "sink/apply/change_batch.h"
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

bool defeats_ranges(const RowSection& section, const TableLoad& load) {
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
  Merger(TargetState& target_state, const std::vector<TableId>& tables)
      : target_state_(target_state), tables_(tables.begin(), tables.end()), batch_(target_state) {}

  void run(StreamQueue& queue, Recipient& recipient) {
    const FrameNumber end = target_state_.progress()->position.frame;
    FrameNumber from = end;
    for (const TableId table : tables_) from = std::min(from, *target_state_.loads().at(table).merge_from);
    Replay replay(queue, recipient, from, end);
    const auto wanted = [&](TableId table) {
      return tables_.contains(table) && replay.next_frame() >= *target_state_.loads().at(table).merge_from;
    };
    Position start = target_state_.progress()->position;
    for (bool enough = false; !replay.done() && (replay.in_transaction() || !enough);) {
      if (!replay.in_transaction()) start.frame = replay.next_frame();
      gather(start, replay.read(wanted));
      if (!batch_.is_full()) continue;
      batch_.write();
      enough = true;
    }
    batch_.write();
    replay.done() && !restarted_ ? finish() : note_progress(replay);
    target_state_.commit();
  }

 private:
  void gather(const Position& start, std::vector<RowSection> sections) {
    std::erase_if(sections, [&](const RowSection& section) { return !admit(section); });
    for (RowSection& section : sections) {
      const Snapshot& known = target_state_.loads().at(section.table).first_snapshot;
      std::erase_if(section.transactions, [&](const auto& run) { return known.saw(run.commit.transaction); });
    }
    batch_.add(start, std::move(sections));
  }

  bool admit(const RowSection& section) {
    const TableId table = section.table;
    const TableLoad& load = target_state_.loads().at(table);
    require_fit(section, target_state_.view(table));
    if (!defeats_ranges(section, load)) return true;
    log::info("loading {} again in one piece, as keys of rows with large values changed during its load",
              target_state_.view(table)->table().name.text());
    target_state_.restart_load(table, true);
    tables_.erase(table);
    restarted_ = true;
    return false;
  }

  void note_progress(const Replay& replay) {
    for (const TableId table : tables_) {
      TableLoad& load = target_state_.edit_load(table);
      load.merge_from = std::max(*load.merge_from, replay.next_frame());
      load.keep_from = std::max(load.keep_from, replay.oldest_open());
    }
  }

  void finish() {
    uint64_t rows = 0;
    for (const TableId table : tables_) rows += target_state_.loads().at(table).rows;
    target_state_.finish_loads({tables_.begin(), tables_.end()});
    const TableView& first = *target_state_.view(*tables_.begin());
    log::info("loaded {} rows of {}", rows,
              tables_.size() == 1 ? first.table().name.text() : fmt::format("{} tables", tables_.size()));
  }

  TargetState& target_state_;
  std::set<TableId> tables_;
  ChangeBatch batch_;
  // The others then wait for that table.
  bool restarted_ = false;
};

}  // namespace

void merge_loads(TargetState& target_state, StreamQueue& queue, Recipient& recipient,
                 const std::vector<TableId>& tables) {
  Merger(target_state, tables).run(queue, recipient);
}

}  // namespace fanlog
