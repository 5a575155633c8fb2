#include "sink/target_state.h"

#include <algorithm>

#include "sink/state/reshaping.h"
#include "sink/target/local_writes.h"

namespace fanlog {

TargetState::TargetState(std::unique_ptr<Target> target, std::string sink, std::string stream, WriteMemory* memory)
    : session(std::move(target)),
      scheme(session, std::move(sink), std::move(stream)),
      writes(session, scheme, loads, notes, memory) {
  const TargetRecords records = session.read_records();
  if (!session.progress()) return;
  scheme.read(records);
  loads.read(records);
  notes.read(records);
  drift.read(notes);
  writes.read(records);
  if (!session.target().awaits_reshape()) return;
  reshape_target(*this);
  commit();
}

void TargetState::save_ledgers() {
  if (writes.log() != nullptr) {
    for (const TableId table : session.target().local_writes()->take_uncaptured_tables()) drift.mark_out_of_sync(table);
  }
  drift.save(notes);
  loads.save();
  writes.save();
}

void TargetState::commit() {
  save_ledgers();
  session.commit();
}

bool TargetState::has_only_progress() {
  save_ledgers();
  return !session.in_transaction();
}

FrameNumber TargetState::oldest_needed_frame() const {
  FrameNumber needed = session.progress() ? session.progress()->oldest_open : FrameNumber(0);
  for (const auto& [table, load] : loads.all()) {
    if (load.merge_from) needed = std::min(needed, load.keep_from);
  }
  return needed;
}

}  // namespace fanlog
