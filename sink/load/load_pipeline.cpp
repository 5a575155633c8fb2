#include "sink/load/load_pipeline.h"

#include <utility>

namespace fanlog {
namespace {

// Each batch takes a connection.
constexpr size_t kMostBatchesAtOnce = 3;

}  // namespace

const TableLoad* LoadPipeline::load_of(TableId table) const {
  if (gathering_ && gathering_->table == table) return &gathering_->after;
  for (auto batch = started_.rbegin(); batch != started_.rend(); ++batch) {
    if (batch->table == table) return &batch->after;
  }
  const auto found = state_.loads.all().find(table);
  return found == state_.loads.all().end() ? nullptr : &found->second;
}

void LoadPipeline::add(TableId table, const TableLoad& after, StepRows rows) {
  if (gathering_ && (gathering_->table != table || !gathering_->rows.is_like(rows))) start(true);
  if (!gathering_) gathering_ = Batch{.table = table};
  gathering_->after = after;
  gathering_->rows.add(std::move(rows));
  if (gathering_->rows.has_huge_row()) return settle();
  if (++gathering_->steps == steps_in_batch_) start(true);
}

void LoadPipeline::settle() {
  // The last batch uses the main connection unless others are still running, so a sink that keeps up with the origin
  // opens no side connection.
  if (gathering_) start(!started_.empty());
  while (!started_.empty()) finish_oldest();
}

void LoadPipeline::start(bool on_side) {
  state_.commit();
  if (started_.size() == kMostBatchesAtOnce) finish_oldest();
  Batch& batch = started_.emplace_back(*std::exchange(gathering_, std::nullopt));
  SideWriter* sides = on_side ? state_.session.target().side_writer() : nullptr;
  if (sides != nullptr) {
    batch.side = batch.rows.start_side_load(*state_.scheme.view(batch.table), state_.session.target().loader(), *sides);
  }
  while (!started_.empty() && !started_.back().side) finish_oldest();
}

void LoadPipeline::finish_oldest() {
  Batch& batch = started_.front();
  if (batch.side && batch.side->await()) {
    state_.loads.commit_with(*batch.side, batch.table, batch.after);
  } else {
    // The batch is written on the main connection, where bad rows raise a proper error. The other side loads are
    // dropped first, because they may hold locks that it needs.
    for (Batch& other : started_) other.side.reset();
    batch.rows.load(*state_.scheme.view(batch.table), state_.session.begin().loader());
    state_.loads.edit(batch.table) = batch.after;
    state_.commit();
  }
  started_.pop_front();
}

}  // namespace fanlog
