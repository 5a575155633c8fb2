#include "sink/setback.h"

namespace fanlog {

Setback::Mark Setback::mark_of(Work work, const TargetState& state) {
  Mark mark{work, state.session.committed_progress().position, state.loads.all().size()};
  if (work == Work::Loads) {
    for (const auto& [table, load] : state.loads.all()) mark.rows_loaded += load.rows;
  }
  return mark;
}

void Setback::begin(Work work, const TargetState& state) { present_ = mark_of(work, state); }

void Setback::note_failure(bool may_pass) {
  if (present_.work == Work::Opening) return;
  needs_progress_ = !may_pass || failed_.has_value();
  failed_ = present_;
}

bool Setback::has_passed(const Mark& failed, const TargetState& state, const LiveApplier& live) {
  const Mark now = mark_of(failed.work, state);
  if (failed.work == Work::Loads) {
    return now.tables_loading == 0 || now.tables_loading < failed.tables_loading ||
           now.rows_loaded > failed.rows_loaded;
  }
  // A try commits all that comes before the failing change, and then meets it in the very next round.
  return !live.in_pieces() && (now.position != failed.position || !live.has_backlog() || live.gate().holds());
}

bool Setback::is_over(const TargetState& state, const LiveApplier& live) {
  if (failed_ && has_passed(*failed_, state, live)) failed_.reset();
  return !failed_ || !needs_progress_;
}

}  // namespace fanlog
