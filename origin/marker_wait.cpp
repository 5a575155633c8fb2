#include "origin/marker_wait.h"

#include "support/runtime/threads.h"

namespace fanlog {
namespace {

// It is shared, because the marker may come after the waiting thread has given up.
struct Rendezvous {
  enum class Stage : uint8_t { Waiting, Running, Done, Failed, Abandoned };

  // Returns false if the stage was not `from`.
  bool advance(Stage from, Stage to) {
    const std::lock_guard lock(mutex);
    if (stage != from) return false;
    stage = to;
    changed.notify_all();
    return true;
  }

  // Returns the last stage, or nothing if that has not come in time.
  std::optional<Stage> await_end(std::chrono::milliseconds time) {
    std::unique_lock lock(mutex);
    const bool has_ended = changed.wait_for(lock, time, [&] { return stage == Stage::Done || stage == Stage::Failed; });
    return has_ended ? std::optional(stage) : std::nullopt;
  }

  std::mutex mutex;
  Condition changed;
  Stage stage = Stage::Waiting;
};

}  // namespace

void MarkerWait::run(MarkerWriter& session, const Markers::Action& action) const {
  using Stage = Rendezvous::Stage;
  const auto meeting = std::make_shared<Rendezvous>();
  std::exception_ptr trouble;
  try {
    origin_.markers.order(session, [meeting, &action](LiveWriter& live) {
      if (!meeting->advance(Stage::Waiting, Stage::Running)) return;
      try {
        action(live);
      } catch (...) {
        meeting->advance(Stage::Running, Stage::Failed);
        throw;
      }
      meeting->advance(Stage::Running, Stage::Done);
    });
  } catch (const Error&) {
    // The source may have logged the marker all the same, and its action may be running.
    trouble = std::current_exception();
  }
  for (;;) {
    const bool has_moved = source_.moves() != moves_;
    if ((trouble || has_moved || stop_.stop_requested()) && meeting->advance(Stage::Waiting, Stage::Abandoned)) {
      if (trouble) std::rethrow_exception(trouble);
      throw Unavailable("{}", has_moved ? "the source has moved to another server" : "interrupted");
    }
    const std::optional<Stage> end = meeting->await_end(std::chrono::milliseconds(100));
    if (end == Stage::Done) return;
    if (end) throw Unavailable("capture was interrupted");
  }
}

}  // namespace fanlog
