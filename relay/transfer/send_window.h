#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "support/runtime/clock.h"

namespace fanlog::link {

// How much a parent may have under way to one child, over all lanes.
//
// TCP takes whatever it is given and sends it in order, so a change would wait behind every row of a load that was
// handed over before it: for minutes, on a thin link. The window therefore holds just enough to keep the link busy,
// which is what the link delivers in two round trips and a quarter of a second. The second round trip lets the
// window find a higher rate. Both figures come from the child's credit, so they hold through proxies and for children
// of any release.
class SendWindow {
 public:
  // A chunk, named by its pull and by the cost of that pull's chunks up to and including it.
  struct Mark {
    uint64_t pull = 0;
    uint64_t total = 0;
  };

  // A pull that has nothing under way `is_idle`. It may send one chunk into a full window, as the child may be
  // withholding the credit of the others.
  bool has_room(bool is_live, bool is_idle, Instant now) const;
  // Says whether the child should give credit as soon as it has this chunk.
  bool on_sent(Mark mark, size_t bytes, bool is_live, Instant now);
  void on_credit(Mark mark, Instant now);
  // A pull that the child has cancelled gets no more credit, so the window must not wait to drain.
  void on_cancel() { drains_until_ = {}; }

  uint64_t size() const;
  size_t chunk_bytes() const;
  // How much of what is under way the link itself holds, and not this node's memory.
  uint64_t on_the_wire() const;
  // Whether the link, and not this node or the child, is what limits the flow, so that bytes are worth saving.
  bool is_thin(Instant now) const;

 private:
  struct Sent {
    Mark mark;
    uint64_t bytes = 0;
    // All that was under way once it was sent.
    uint64_t under_way = 0;
    Instant at;
    bool is_live = false;
    // Nothing was ahead of it, and its round trip replaces the one that is known.
    bool is_probe = false;
  };

  void measure(const Sent& sent, Instant now);
  Instant::duration round_trip() const { return round_trip_.value_or(Instant::duration()); }
  // The time whose deliveries the window holds.
  double horizon() const;
  // In bytes a second.
  double rate() const { return static_cast<double>(size()) / horizon(); }
  // What has presumably crossed the link since credit was last due.
  uint64_t unreported(Instant now) const;
  // For how long a measured size counts.
  Instant::duration memory() const;

  std::deque<Sent> sent_;
  uint64_t under_way_ = 0;
  uint64_t live_under_way_ = 0;
  uint64_t live_since_load_ = 0;
  uint64_t sent_since_asking_ = 0;
  Instant credited_at_;
  // Once full, the window opens only for a whole chunk, so that small frames leave together.
  bool is_full_ = false;
  std::optional<Instant> full_at_;

  // The largest sizes that were measured in the present period of `memory` and in the one before.
  uint64_t present_size_ = uint64_t{8} << 10U;
  uint64_t earlier_size_ = 0;
  Instant period_ends_at_;

  // The round trip without queues. A route may get longer, which looks like a queue, so it must be seen anew in time.
  std::optional<Instant::duration> round_trip_;
  Instant round_trip_expires_at_;
  // For that, nothing is sent until all has arrived or this time has come.
  Instant drains_until_;
};

}  // namespace fanlog::link
