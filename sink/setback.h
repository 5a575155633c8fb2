#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "sink/apply/live_applier.h"
#include "sink/target_state.h"

namespace fanlog {

// Decides when a failure of a sink is over. The target opens well on every try, and other work goes on until the
// failing step comes up again, so only progress in the work that failed shows that it is cured.
class Setback {
 public:
  enum class Work : uint8_t { Opening, Changes, Loads };

  // Says what the sink does next, and how far it has come.
  void begin(Work work, const TargetState& state);
  void begin_opening() { present_.work = Work::Opening; }
  // The work that was last begun has failed. If it `may_pass` by itself, a first failure is over once the target opens.
  void note_failure(bool may_pass);
  // Call this after each round that ends without a failure.
  bool is_over(const TargetState& state, const LiveApplier& live);

 private:
  struct Mark {
    Work work = Work::Opening;
    Position position;
    size_t tables_loading = 0;
    uint64_t rows_loaded = 0;
  };

  static Mark mark_of(Work work, const TargetState& state);
  static bool has_passed(const Mark& failed, const TargetState& state, const LiveApplier& live);

  Mark present_;
  // Where the sink failed, until it has passed that place.
  std::optional<Mark> failed_;
  bool needs_progress_ = false;
};

}  // namespace fanlog
