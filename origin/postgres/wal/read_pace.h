#pragma once

#include <chrono>
#include <optional>

namespace fanlog::pg_source {

// Decides how long to leave a walsender alone between two reads, from the times that the source puts on its messages.
//
// While the source has time to spare there is no nap, and each commit travels at once. A saturated source is slowed by
// every read: its walsender pays for a packet a message, and each frame's sync may compete with its commits. So the
// pace adds up how long the source had a commit on its way, from the commit's own time until the walsender sent it.
// Where that is most of the time, a debt grows, and the nap grows with the debt. Naps do not change those times, so
// they end when the load does.
//
// Once the receiver's window is full, a walsender's sends only queue up, and leave as a few large packets at the next
// read. So within one host the window is kept narrow, and naps become long enough to fill it. Between hosts a narrow
// window would bound the throughput.
class ReadPace {
 public:
  // Moments are on the source's clock, and only their differences count.
  using Time = std::chrono::microseconds;

  static constexpr int kNarrowWindowBytes = 128 << 10;

  explicit ReadPace(bool window_is_narrow) : window_is_narrow_(window_is_narrow) {}

  // `committed` is given for the message that begins a committed transaction.
  void note_data(Time sent, std::optional<Time> committed = std::nullopt);
  // A walsender sends a keepalive when it has run out of WAL.
  void note_keepalive(Time sent);

  // Call it when all that has arrived is read, and sleep for as long as it says.
  Time begin_nap(bool in_large_transaction);
  // Whether messages that were sent during the last nap may still be on their way.
  bool is_catching_up() const { return now_ < nap_end_; }

 private:
  void pass_time(Time now);

  bool window_is_narrow_;
  Time now_{};
  Time last_commit_sent_{};
  Time debt_{};
  Time nap_{};
  Time nap_end_{};
  bool is_sending_ = false;
  // For how long before the last nap's end the walsender was silent, though it had not run out of WAL.
  Time stall_{};
};

}  // namespace fanlog::pg_source
