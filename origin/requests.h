#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <vector>

#include "origin/stream/live_writer.h"
#include "relay/control/control.h"

namespace fanlog {

// The operator's barriers and orders, from their arrival until a frame answers them. For any thread.
class Requests {
 public:
  // Notes a new request, and gives what is known of it so far.
  ControlReply ask(const ControlRequest& request);

  // The requests that have no marker under way. They count as having one until `retry`.
  std::vector<ControlRequest> take_new();
  void retry(uint64_t id);
  // For when markers may have been lost. A request is carried out once, also if both of its markers come.
  void retry_unanswered();

  // At the request's marker: writes what it orders into the stream, and answers it.
  void carry_out(const ControlRequest& request, LiveWriter& live, Epoch epoch);
  // For a request that is carried out with no marker.
  void answer(uint64_t id, const ControlReply& reply);

 private:
  struct Entry {
    ControlRequest request;
    ControlReply reply{.pending = true};
    bool under_way = false;
    std::chrono::steady_clock::time_point asked_at;
  };

  bool is_answered(uint64_t id);

  std::mutex mutex_;
  std::map<uint64_t, Entry> entries_;
};

// What activating `document` would do to the source, or why its rules cannot hold.
ControlReply preview(const std::string& document, const std::string& stream, const StreamScheme& running);

}  // namespace fanlog
