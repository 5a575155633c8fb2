#pragma once

#include <memory>
#include <string>

#include "sink/state/applied_scheme.h"
#include "sink/state/drift_ledger.h"
#include "sink/state/load_ledger.h"
#include "sink/state/notes.h"
#include "sink/state/target_session.h"
#include "sink/writes/write_ledger.h"

namespace fanlog {

// An open target with all that the sink notes in it. The parts write into one transaction, which `commit` ends, so the
// records always describe the rows beside them. After an exception the parts may be ahead of the target, and the object
// is of no more use.
class TargetState {
 public:
  // Reads the records. A target that awaits a reshape gets it, in a transaction of its own.
  TargetState(std::unique_ptr<Target> target, std::string sink, std::string stream, WriteMemory* memory = nullptr);
  TargetState(const TargetState&) = delete;
  TargetState& operator=(const TargetState&) = delete;

  // Does nothing if nothing has changed. Throws TargetRestored if the target is not where the last commit left it.
  void commit();
  // Makes the commits so far durable, between transactions.
  void flush() { session.flush(); }
  // The same for the commits before the previous call of either, which seldom has to wait.
  void flush_earlier() { session.flush_earlier(); }
  // Whether the next commit would hold nothing but the progress, so far. If not, a transaction is open afterwards.
  bool has_only_progress();
  // The position's frame, or an earlier one of an open transaction or that a load has yet to merge.
  FrameNumber oldest_needed_frame() const;

  TargetSession session;
  Notes notes{session};
  AppliedScheme scheme;
  LoadLedger loads{session};
  DriftLedger drift;
  WriteLedger writes;

 private:
  void save_ledgers();
};

}  // namespace fanlog
