#include "sink/apply/early_applier.h"

#include <algorithm>

#include "scheme/huge_rows.h"
#include "sink/apply/change_batch.h"
#include "support/error.h"
#include "support/log.h"

namespace fanlog {
namespace {

// Each side transaction takes a connection.
constexpr size_t kMostSideTransactions = 4;

void note_giving_up(const Error& reason) {
  log::info("a large transaction will be applied after its commit instead of before: {}", reason.what());
}

}  // namespace

void EarlyApplier::begin_new_ones(FrameNumber position) {
  SideWriter* sides = state_.session.target().side_writer();
  if (sides == nullptr) return;
  const std::optional<Frame> newest = queue_.newest(kLiveLane);
  // A power cut may have taken frames that the target has applied. What the rest list as open may have committed since.
  if (!newest || newest->header().number + 1 < position) return;
  for (const FrameNumber first : newest->header().open_early) {
    if (first < untried_from_ || first >= position || open_.size() == kMostSideTransactions) continue;
    untried_from_ = first + 1;
    try {
      std::unique_ptr<SideTransaction> side = sides->open_side_transaction();
      if (side) open_.emplace(first, Open{std::move(side), EarlyPieces(queue_, first), SectionDecoder(&recipient_)});
    } catch (const Error& trouble) {
      note_giving_up(trouble);
    }
  }
}

bool EarlyApplier::work() {
  // Nothing is applied early while a table is loading, because whether a change must be applied to that table is known
  // only when its transaction commits.
  if (!state_.loads.empty()) {
    open_.clear();
    return false;
  }
  const Progress& progress = state_.session.committed_progress();
  if (progress.oldest_open < progress.position.frame) begin_new_ones(progress.position.frame);
  bool applied = false;
  for (auto open = open_.begin(); open != open_.end();) {
    const Outcome outcome = apply_piece(open->second, progress.position.frame);
    applied |= outcome == Outcome::Applied;
    open = outcome == Outcome::Failed ? open_.erase(open) : std::next(open);
  }
  return applied;
}

EarlyApplier::Outcome EarlyApplier::apply_piece(Open& open, FrameNumber until) {
  try {
    const std::optional<Frame> frame = open.pieces.next(until);
    if (!frame) return Outcome::NoPiece;
    if (!frame->covers(recipient_.self())) throw Error("a piece lacks this sink's rows");
    for (size_t i = 0; i < frame->header().sections.size(); ++i) {
      if (!recipient_.reads(*frame, i)) continue;
      if (const std::optional<RowSection> section = open.decoder.rows(*frame, i)) apply_section(open, *section);
    }
    return Outcome::Applied;
  } catch (const Error& trouble) {
    note_giving_up(trouble);
    return Outcome::Failed;
  }
}

void EarlyApplier::apply_section(Open& open, const RowSection& section) {
  const TableView* view = state_.scheme.view(section.table);
  require_fit(section, view);
  if (state_.writes.guards(section.table)) throw Error("applications write {} too", view->table().name.text());
  const auto truncates = [](const Change& change) { return change.operation == Operation::Truncate; };
  if (std::any_of(section.changes.begin(), section.changes.end(), truncates)) {
    throw Error("it truncates {}, which would block readers", view->table().name.text());
  }
  // The side connection would keep a buffer of its size, beside that of the main one.
  if (std::any_of(section.changes.begin(), section.changes.end(), is_huge)) {
    throw Error("it has a very large row of {}", view->table().name.text());
  }
  if (open.side->apply(*view, section.changes).total() != 0) {
    throw Error("it met a conflict in {}", view->table().name.text());
  }
}

bool EarlyApplier::commit(const Frame& frame) {
  auto entry = open_.extract(frame.header().first_piece);
  if (!entry || !state_.loads.empty()) return false;
  Outcome outcome = Outcome::Applied;
  while (outcome == Outcome::Applied) outcome = apply_piece(entry.mapped(), frame.header().number);
  if (outcome == Outcome::Failed) return false;
  try {
    state_.session.commit_with(*entry.mapped().side, Progress::after(frame));
  } catch (const Error& trouble) {
    // The commit may have succeeded despite the error. Unavailable makes the sink reopen the target and read its
    // position.
    throw Unavailable("{}", trouble.what());
  }
  return true;
}

FrameNumber EarlyApplier::first_unread() const {
  FrameNumber first = kNoFrame;
  for (const auto& [first_piece, open] : open_) first = std::min(first, open.pieces.first_unread());
  return first;
}

void EarlyApplier::keep_open_ones(const FrameHeader& header) {
  std::erase_if(open_, [&](const auto& open) {
    return !std::binary_search(header.open_early.begin(), header.open_early.end(), open.first);
  });
}

}  // namespace fanlog
