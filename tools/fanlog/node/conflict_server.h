#pragma once

#include <deque>
#include <optional>
#include <stop_token>
#include <string>

#include "relay/control/control.h"
#include "sink/sink.h"
#include "support/runtime/threads.h"

namespace fanlog {

// Answers the operator's requests for a sink's conflicts or an origin's refused writes, whatever the node is doing. A
// page is read on a thread and a connection of its own, and is handed out in slices that suit the link. It is encrypted
// for the operator, as a relay may pass it on and must not see rows.
class ConflictServer {
 public:
  // `options` must outlive this object.
  explicit ConflictServer(const SinkOptions& options) : options_(options) {}
  ConflictServer(const ConflictServer&) = delete;
  ConflictServer& operator=(const ConflictServer&) = delete;
  ~ConflictServer() { stop_.request_stop(); }

  // It does not block.
  ControlReply answer(const ControlRequest& request);

 private:
  struct Page {
    uint64_t id = 0;
    Task<std::string> task;
    std::string box;
    std::string error;
  };

  // Returns null if there is no room for it now.
  Page* begin_page(const ControlRequest& request);
  std::string read_page(const ControlRequest& request) const;

  const SinkOptions& options_;
  std::stop_source stop_;
  std::deque<Page> pages_;
};

}  // namespace fanlog
