#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "origin/source.h"
#include "origin/stream/live_writer.h"
#include "relay/control/control.h"
#include "support/runtime/clock.h"

namespace fanlog {

// The operator's barriers and orders, from their arrival until a frame answers them. Any thread may use it.
class Requests {
 public:
  // Notes a new request, and gives what is known of it so far.
  ControlReply ask(const ControlRequest& request);

  // The requests that have no marker under way. They count as having one until `retry`.
  std::vector<ControlRequest> take_new();
  bool has_new();
  void retry(uint64_t id);
  // Call this when markers may have been lost. A request is carried out once, also if both of its markers come.
  void retry_unanswered();

  // Writes what the request orders into the stream, and answers it. Call it at the request's marker.
  void carry_out(const ControlRequest& request, LiveWriter& live, Epoch epoch);
  // Waits for the order that `node` is to skip the transaction at `position`, and returns its id, or nothing on a stop.
  // Other requests are left for when capture goes on.
  std::optional<uint64_t> await_skip(const std::string& node, const Position& position, const std::stop_token& stop);
  // Answers a request that was carried out with no marker.
  void answer(uint64_t id, const ControlReply& reply);

 private:
  struct Entry {
    ControlRequest request;
    ControlReply reply{.pending = true};
    bool under_way = false;
    Instant asked_at;
  };

  bool is_answered(uint64_t id);

  std::mutex mutex_;
  std::map<uint64_t, Entry> entries_;
};

// What a request tells some sinks to do.
struct Order {
  Event event;
  Audience audience;
  // Such as "paris to reload every table".
  std::string summary;
};

// Throws a UsageError if the request is no order, or names a sink or a table that `scheme` lacks.
Order order_for(const ControlRequest& request, const std::string& stream, const StreamScheme& scheme);

// What activating `document` would do to the source, or why its rules cannot hold.
ControlReply preview(const std::string& document, const std::string& stream, const StreamScheme& running,
                     const Source& source);

}  // namespace fanlog
