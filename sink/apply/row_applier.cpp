#include "sink/apply/row_applier.h"

#include <algorithm>

#include "sink/audit/auditor.h"
#include "sink/rollback.h"
#include "sink/target/row_text.h"
#include "support/error.h"
#include "support/log.h"

namespace fanlog {

void RowApplier::begin_transaction(const Position& position) {
  if (std::find(search_.skips.begin(), search_.skips.end(), position) != search_.skips.end()) {
    skipped_.emplace(folder_, position);
  }
}

void RowApplier::end_transaction() {
  if (!skipped_) return;
  skipped_->finish();
  for (const TableId table : std::exchange(skipped_tables_, {})) state_.drift.mark_out_of_sync(table);
  log::warning("skipped a transaction, whose changes are saved in {}", skipped_->path().string());
  skipped_.reset();
}

void RowApplier::add(const FrameHeader& header, std::vector<RowSection> sections) {
  for (const RowSection& section : sections) require_fit(section, state_.scheme.view(section.table));
  last_frame_ = header.number;
  const Position& position = state_.session.progress()->position;
  const bool begun = position.frame == header.number && position.commit != 0;
  if ((begun && !search_.skips.empty()) || skipped_ || search_.suspect == header.number) {
    flush();
    return apply_one_by_one(header, in_source_order(sections));
  }
  for (RowSection& section : sections) {
    if (begun) std::erase_if(section.transactions, [&](const auto& run) { return run.commit.index < position.commit; });
  }
  batch_.add(position, std::move(sections));
  if (is_searching(header.number)) flush();
}

void RowApplier::flush() {
  try {
    for (const auto& [table, drift] : batch_.write()) count_conflicts(table, drift);
  } catch (const Unavailable&) {
    throw;
  } catch (const Error& refusal) {
    log::debug("looking for the change that failed: {}", refusal.what());
    if (is_searching(last_frame_)) search_.suspect = last_frame_;
    search_.until = std::max(search_.until, last_frame_ + 1);
    throw Rollback("the target refuses a batch");
  }
}

void RowApplier::commit() {
  batch_.commit_by_fast_path();
  flush();
  state_.commit();
}

std::vector<RowApplier::Step> RowApplier::in_source_order(const std::vector<RowSection>& sections) {
  std::multimap<uint32_t, Step> by_order;
  for (const RowSection& section : sections) {
    for (const RowSection::Transaction& transaction : section.transactions) {
      for (size_t i = transaction.first; i < transaction.first + transaction.count; ++i) {
        by_order.emplace(section.order[i],
                         Step{transaction.commit.index, section.table, section.changes[i], &transaction.commit});
      }
    }
  }
  std::vector<Step> steps;
  steps.reserve(by_order.size());
  for (const auto& [order, step] : by_order) steps.push_back(step);
  return steps;
}

void RowApplier::apply_one_by_one(const FrameHeader& header, const std::vector<Step>& steps) {
  if (header.part != Part::Whole) {
    for (const Step& step : steps) apply_or_skip(step);
    return;
  }
  Progress progress = *state_.session.progress();
  std::optional<uint32_t> open;
  for (const Step& step : steps) {
    if (step.commit < progress.position.commit) continue;
    if (open != step.commit) {
      end_transaction();
      open = progress.position.commit = step.commit;
      state_.session.set_progress(progress);
      state_.commit();
      begin_transaction(progress.position);
    }
    apply_or_skip(step);
  }
  end_transaction();
}

void RowApplier::apply_or_skip(const Step& step) {
  const TableView& view = *state_.scheme.view(step.table);
  if (skipped_) {
    skipped_->add(view, step.change);
    skipped_tables_.insert(step.table);
    return;
  }
  try {
    count_conflicts(step.table, batch_.write_one(view, *step.source, step.change));
  } catch (const Unavailable&) {
    throw;
  } catch (Error& refusal) {
    if (state_.drift.is_unverified(step.table)) {
      auditor_.note_refusal(step.table, refusal.what());
      throw Rollback("adopted rows may be in the way of a change");
    }
    refusal.add_context(describe_change(view, step.change) + " fails");
    // The table's next change would be refused as well, so skipping this one is no way out.
    if (refusal.kind() == ErrorKind::Denied || refusal.kind() == ErrorKind::Mismatch) throw;
    throw BadChange(Remedy("{}", refusal.remedy()), "{}", refusal.cause());
  }
}

void RowApplier::count_conflicts(TableId table, const Drift& drift) {
  if (drift.total() == 0 || state_.drift.is_unverified(table)) return;
  if (state_.scheme.policy().halts_on_conflict) {
    throw Error("{}, and on_conflict is \"halt\"",
                drift.inserts_over_a_row > 0 ? "the target already has that row" : "the target lacks that row");
  }
  if (!state_.drift.of(table)) {
    log::warning(
        "{} is out of sync, and the source wins: {} inserts met a row, and {} updates and {} deletes found none. "
        "`fanlog compare --repair` mends the table, and `fanlog conflicts` lists overwritten rows",
        state_.scheme.view(table)->table().name.text(), drift.inserts_over_a_row, drift.updates_of_no_row,
        drift.deletes_of_no_row);
  }
  state_.drift.add_conflicts(table, drift.total());
}

}  // namespace fanlog
