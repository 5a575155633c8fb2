#include "origin/markers.h"

#include "support/error.h"
#include "support/runtime/runtime.h"

namespace fanlog {

PendingMarker Markers::order(MarkerWriter& source, Action action) {
  // Ids are random, as any user of the source may write what looks like a marker.
  const MarkerId id(runtime().random_id());
  PendingMarker pending;
  pending.is_done_ = std::make_shared<std::atomic<bool>>(false);
  {
    const std::lock_guard lock(mutex_);
    actions_.emplace(id, [work = std::move(action), is_done = pending.is_done_](LiveWriter& live) {
      work(live);
      *is_done = true;
    });
  }
  try {
    source.write_marker(id);
  } catch (const Error&) {
    take(id);
    throw;
  }
  return pending;
}

void Markers::reach(MarkerId id, LiveWriter& live) {
  if (const Action action = take(id)) action(live);
}

Markers::Action Markers::take(MarkerId id) {
  const std::lock_guard lock(mutex_);
  auto found = actions_.extract(id);
  return found ? std::move(found.mapped()) : Action();
}

}  // namespace fanlog
