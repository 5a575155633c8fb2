#include "sink/load/load_pipeline.h"

#include <utility>

namespace fanlog {
namespace {

constexpr size_t kStepsInBatch = 4;
// Each takes a connection.
constexpr size_t kMostBatchesAtOnce = 3;

}  // namespace

const TableLoad* LoadPipeline::load_of(TableId table) const {
  if (gathering_ && gathering_->table == table) return &gathering_->after;
  for (auto batch = started_.rbegin(); batch != started_.rend(); ++batch) {
    if (batch->table == table) return &batch->after;
  }
  const auto found = target_state_.loads().find(table);
  return found == target_state_.loads().end() ? nullptr : &found->second;
}

void LoadPipeline::add(TableId table, const TableLoad& after, std::vector<RowSection> sections) {
  if (gathering_ && gathering_->table != table) start(true);
  if (!gathering_) gathering_ = Batch{.table = table};
  gathering_->after = after;
  for (RowSection& section : sections) {
    for (const Change& change : section.changes) gathering_->rows.push_back(change.after);
    gathering_->sections.push_back(std::move(section));
  }
  if (++gathering_->steps == kStepsInBatch) start(true);
}

void LoadPipeline::settle() {
  // A sink that keeps up with the origin needs no further connection.
  if (gathering_) start(!started_.empty());
  while (!started_.empty()) finish_oldest();
}

void LoadPipeline::start(bool beside) {
  target_state_.commit();
  if (started_.size() == kMostBatchesAtOnce) finish_oldest();
  Batch& batch = started_.emplace_back(*std::exchange(gathering_, std::nullopt));
  if (beside) batch.side = target_state_.start_side_load(batch.table, batch.rows);
  while (!started_.empty() && !started_.back().side) finish_oldest();
}

void LoadPipeline::finish_oldest() {
  Batch& batch = started_.front();
  if (batch.side && batch.side->await()) {
    target_state_.commit_with(*batch.side, batch.table, batch.after);
  } else {
    // The others may hold the locks that it needs. If the fault is in the rows, it now gets its proper error.
    for (Batch& other : started_) other.side.reset();
    if (!batch.rows.empty()) target_state_.target().loader().load_rows(*target_state_.view(batch.table), batch.rows);
    target_state_.edit_load(batch.table) = batch.after;
    target_state_.commit();
  }
  started_.pop_front();
}

}  // namespace fanlog
