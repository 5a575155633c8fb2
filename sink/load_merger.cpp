#include "sink/load_merger.h"

#include <algorithm>

#include "sink/change_batch.h"
#include "sink/live_lane.h"
#include "support/error.h"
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
  Merger(Replica& replica, SinkId sink, const std::vector<TableId>& tables)
      : replica_(replica), self_{sink}, tables_(tables.begin(), tables.end()) {}

  void run(StreamQueue& queue) {
    const FrameNumber end = replica_.progress()->position.frame;
    FrameNumber cursor = end;
    for (const TableId table : tables_) cursor = std::min(cursor, *replica_.loads().at(table).merge_from);
    const std::unique_ptr<LaneReader> reader = queue.read(kLiveLane, cursor);
    bool aborted = false;
    for (bool enough = false, open = false; cursor < end && (open || !enough); ++cursor) {
      const Frame frame = reader->next().value();
      const Part part = frame.header().part;
      open = part == Part::First || part == Part::Middle;
      if (part == Part::First) aborted = was_aborted(queue, cursor).value();
      if (part == Part::Whole || !aborted) gather(frame);
      if (!batch_.is_full()) continue;
      batch_.apply(replica_);
      enough = true;
    }
    batch_.apply(replica_);
    cursor == end ? finish() : note_progress(cursor);
    replica_.commit();
  }

 private:
  void gather(const Frame& frame) {
    const FrameHeader& header = frame.header();
    for (size_t i = 0; i < header.sections.size(); ++i) {
      const SectionInfo& info = header.sections[i];
      if (info.kind != SectionKind::Rows || !tables_.contains(info.table) || !header.is_for(info, self_)) continue;
      const TableLoad& load = replica_.loads().at(info.table);
      if (header.number < *load.merge_from) continue;
      if (!frame.has_section(i)) throw Error("frame {} lacks rows that a load needs", header.number);
      std::optional<RowSection> section = decoder_.rows(frame, i);
      if (!section) continue;
      require_fit(*section, replica_.view(info.table));
      if (defeats_pieces(*section, load)) {
        log::info("loading {} again in one piece, as keys of rows with large values changed during its load",
                  replica_.view(info.table)->table().name.text());
        replica_.restart_load(info.table, true);
        tables_.erase(info.table);
      } else {
        batch_.add(std::move(*section), load.first_snapshot);
      }
    }
  }

  void note_progress(FrameNumber cursor) {
    for (const TableId table : tables_) {
      TableLoad& load = replica_.edit_load(table);
      load.merge_from = std::max(*load.merge_from, cursor);
    }
  }

  void finish() {
    if (tables_.empty()) return;
    uint64_t rows = 0;
    for (const TableId table : tables_) rows += replica_.loads().at(table).rows;
    replica_.finish_loads({tables_.begin(), tables_.end()});
    const TableView& first = *replica_.view(*tables_.begin());
    log::info("loaded {} rows of {}", rows,
              tables_.size() == 1 ? first.table().name.text() : fmt::format("{} tables", tables_.size()));
  }

  Replica& replica_;
  Audience self_;
  std::set<TableId> tables_;
  SectionDecoder decoder_;
  ChangeBatch batch_;
};

}  // namespace

void merge_loads(Replica& replica, StreamQueue& queue, SinkId sink, const std::vector<TableId>& tables) {
  Merger(replica, sink, tables).run(queue);
}

}  // namespace fanlog
