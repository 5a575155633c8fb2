#include "origin/writes/group_writer.h"

#include <algorithm>
#include <utility>

#include "scheme/writes/overwritten_reason.h"
#include "support/runtime/pacing.h"

namespace fanlog {

std::vector<std::optional<Candidate::Refusal>> GroupWriter::write(std::span<Candidate* const> group, Instant deadline) {
  group_ = group;
  for (size_t proposal = 0; proposal < group.size(); ++proposal) {
    if (run_ && run_->entries().size() >= changes_at_once_) end_run();
    if (has_ended_ || (proposal > 0 && steady_now() > deadline)) break;
    refusals_.emplace_back();
    progress_.emplace_back();
    const Candidate& candidate = *group[proposal];
    add_piece(proposal, candidate.first);
    if (!candidate.first.is_continued || !is_live(proposal)) continue;
    candidate.visit_rest([&](const Proposal& piece) {
      end_run();
      add_piece(proposal, piece);
      end_run();
    });
  }
  end_run();
  prove_rights();
  session_.check_deferred_constraints();
  return std::move(refusals_);
}

const TableEffects& GroupWriter::effects_of(const Table& table) {
  const auto known = effects_.find(table.id);
  return known != effects_.end() ? known->second : effects_.emplace(table.id, session_.open_table(table)).first->second;
}

void GroupWriter::refuse(size_t proposal, const Objection& objection) {
  if (progress_[proposal].is_partly_written) throw;
  refusals_[proposal] = Candidate::Refusal{objection.reason(), objection.what()};
  if (!group_[proposal]->may_be_split()) return;
  refusals_.resize(proposal + 1);
  has_ended_ = true;
}

void GroupWriter::add_piece(size_t proposal, const Proposal& piece) {
  if (!is_live(proposal)) return;
  std::vector<ChangeRun::Entry> layouts;
  layouts.reserve(piece.layouts.size());
  try {
    if (!piece.problem.empty()) throw Objection("value", piece.problem);
    for (const ProposedLayout& layout : piece.layouts) {
      const BoundLayout& bound = rights_.bind(group_[proposal]->sink, layout);
      layouts.push_back({.layout = &bound, .effects = &effects_of(*bound.table->table), .proposal = proposal});
    }
  } catch (const Objection& objection) {
    return refuse(proposal, objection);
  }
  for (const ProposedChange& change : piece.changes) {
    ChangeRun::Entry entry = layouts.at(change.layout);
    entry.change = &change;
    // A run ends between two proposals if it can, which lets the next be refused without a rollback.
    if (run_ && run_->entries().size() < 2 * changes_at_once_ && run_->add(entry)) continue;
    end_run();
    if (!is_live(proposal)) return;
    run_.emplace(session_, rights_, manner_).add(entry);
  }
}

void GroupWriter::end_run() {
  if (!run_) return;
  run_->fetch();
  std::vector<size_t> accepted;
  for (std::span<const ChangeRun::Entry> rest = run_->entries(); !rest.empty();) {
    const size_t proposal = rest.front().proposal;
    const auto end = std::ranges::find_if(rest, [&](const auto& entry) { return entry.proposal != proposal; });
    const std::span<const ChangeRun::Entry> own(rest.begin(), end);
    rest = rest.subspan(own.size());
    if (!is_live(proposal)) continue;
    try {
      run_->judge(own, progress_[proposal]);
      accepted.push_back(proposal);
    } catch (const Objection& objection) {
      refuse(proposal, objection);
    }
  }
  has_joined_effects_ |= run_->has_effects() && run_->entries().size() > 1;
  run_->write();
  for (const size_t proposal : accepted) {
    progress_[proposal].is_partly_written = true;
    progress_[proposal].has_had_effects |= run_->has_effects();
    keep_overwritten(proposal);
  }
  run_.reset();
}

// A rollback of the group takes the record back too.
void GroupWriter::keep_overwritten(size_t proposal) {
  if (progress_[proposal].overwritten.undoing.changes.empty()) return;
  OverwrittenValues values = std::exchange(progress_[proposal].overwritten, {});
  values.undoing.id = group_[proposal]->first.id;
  values.undoing.time = group_[proposal]->first.time;
  session_.keep_refused({.sink = group_[proposal]->sink,
                         .reason = std::string(kOverwrittenReason),
                         .detail = std::move(values.detail),
                         .proposal = std::move(values.undoing)});
}

void GroupWriter::prove_rights() {
  RowCache cache(session_);
  RowScope scope(rights_, cache);
  std::vector<CachedRow*> rows;
  std::vector<const TableView*> views;
  for (size_t proposal = 0; proposal < refusals_.size(); ++proposal) {
    if (!is_live(proposal)) continue;
    for (const auto& [name, layout] : progress_[proposal].unproven) {
      scope.want_cells(*layout->view);
      rows.push_back(&cache.at(*layout->table, name.second));
      views.push_back(layout->view.get());
    }
  }
  cache.fetch(rows, false);
  std::vector<RowScope::Question> questions;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (views[i]->follow && !rows[i]->cells.empty()) questions.push_back({views[i], rows[i]->cells});
  }
  scope.fetch_parents(std::move(questions));
  for (size_t i = 0; i < rows.size(); ++i) {
    // A row that is not found may lie under another key, as when the source has rounded that.
    if (!rows[i]->cells.empty() && scope.keeps(*views[i], rows[i]->cells) == Truth::True) continue;
    throw Objection("rights", fmt::format("{}: the new row is outside the sink's `where` or `follow`",
                                          rows[i]->table->describe(rows[i]->key)));
  }
}

}  // namespace fanlog
