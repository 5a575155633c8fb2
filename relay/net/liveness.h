#pragma once

#include <algorithm>
#include <chrono>

#include "relay/net/network.h"

namespace fanlog::link {

// Decides whether the other end of a connection is still there. ZeroMQ delivers only whole messages, and one of them
// can take minutes on a thin link, so every byte that arrives counts as life.
class Liveness {
 public:
  static constexpr std::chrono::seconds kLongestPatience{60};

  Liveness() = default;
  explicit Liveness(Instant start) : message_at_(start), heard_at_(start) {}

  void on_message(Instant now) { message_at_ = heard_at_ = now; }
  void on_traffic(const Traffic& traffic) {
    heard_at_ = std::max(heard_at_, traffic.last_arrival);
    tcp_round_trip_ = traffic.round_trip;
  }
  // The round trip between the programs. That of TCP ends at the first proxy.
  void set_round_trip(Instant::duration round_trip) { round_trip_ = round_trip; }

  Instant heard_at() const { return heard_at_; }
  // For how long bytes have been arriving that are no whole message yet.
  Instant::duration arriving_for() const { return heard_at_ - message_at_; }
  bool is_amid_a_message() const { return arriving_for() > std::chrono::milliseconds(500); }

  // How long a silence may last. TCP needs about eight round trips for a packet that is lost twice in a row.
  Instant::duration patience() const {
    return std::clamp<Instant::duration>(kHeartbeat + 8 * std::max(round_trip_, tcp_round_trip_), kSilence,
                                         kLongestPatience);
  }
  Instant deadline() const { return heard_at_ + patience(); }

 private:
  Instant message_at_;
  Instant heard_at_;
  Instant::duration round_trip_{};
  Instant::duration tcp_round_trip_{};
};

}  // namespace fanlog::link
