#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "origin/lane_writer.h"
#include "origin/routing.h"
#include "relay/node.h"

namespace fanlog {

// Writes the live lane, and knows the scheme at its end. Only `committed_scheme` may be called from other threads.
class LiveWriter {
 public:
  // Recovers the scheme from the node's folder and queue, and aborts a transaction that was left open.
  LiveWriter(Node& node, std::string stream, const std::filesystem::path& folder);

  bool has_begun() const { return !scheme_.document.empty(); }
  void begin_stream(const std::string& source_identity, const std::string& source_position);

  LaneWriter& lane() { return *lane_; }
  const std::string& stream() const { return stream_; }
  // With the open transaction's events.
  const StreamScheme& scheme() const { return scheme_; }
  std::shared_ptr<const StreamScheme> committed_scheme() const;
  // Changes whenever `scheme` does, which ends the life of the routers.
  uint64_t generation() const { return generation_; }
  TableRouter& router(TableId table);

  // Within the lane's open transaction.
  void put_event(const Event& event, const Audience& audience = {});
  void commit(std::string_view end);
  // Also voids the early transactions.
  void abort();
  // Between transactions: an event in a transaction of its own.
  void announce(const Event& event, const Audience& audience = {});

  // Flushes and syncs. The source may forget its log before the position that this returns.
  std::string sync();

 private:
  void adopt(StreamScheme scheme);
  void checkpoint(const FrameHeader& newest);

  Node& node_;
  std::string stream_;
  StreamQueue& queue_;
  std::filesystem::path checkpoint_path_;
  std::optional<LaneWriter> lane_;

  StreamScheme scheme_;
  bool scheme_uncommitted_ = false;
  uint64_t generation_ = 1;
  Routing routing_;
  uint64_t routed_generation_ = 0;
  mutable std::mutex mutex_;
  std::shared_ptr<const StreamScheme> committed_;

  uint64_t saved_generation_ = 0;
  uint64_t saved_total_bytes_ = 0;
  std::chrono::steady_clock::time_point saved_at_;
};

}  // namespace fanlog
