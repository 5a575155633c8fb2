#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "origin/stream/lane_writer.h"
#include "origin/stream/routing.h"
#include "origin/stream/scheme_history.h"
#include "relay/node/node.h"
#include "support/error.h"

namespace fanlog {

// The origin may not go on, and the text says all there is to say.
using Halt = ErrorOf<ErrorKind::Halt>;

// Writes the live lane, and knows the scheme at its end. Only `committed_scheme` and `history` are for other threads.
class LiveWriter {
 public:
  // Recovers the scheme from the node's folder and queue, and aborts a transaction that was left open. It has not begun
  // if the queue is empty, or if the frames in it await a `fork`.
  LiveWriter(Node& node, std::string stream, const std::filesystem::path& folder);

  bool has_begun() const { return !scheme_.document.empty(); }
  bool has_lane() const { return lane_.has_value(); }
  void begin_stream(const std::string& source_identity, const SourcePosition& source_position);
  // Empties the queue for frames from the children. Until a `fork` or `begin_stream`, so does each start.
  void set_recovering();
  // Begins `epoch` where `next` follows the last frame and `scheme` holds, with `start` and `events`, and saves it.
  void fork(StreamScheme scheme, FrameHeader next, Epoch epoch, EpochStart start, const std::vector<Event>& events);

  LaneWriter& lane() { return *lane_; }
  const std::string& stream() const { return stream_; }
  // With the open transaction's events.
  const StreamScheme& scheme() const { return scheme_; }
  std::shared_ptr<const StreamScheme> committed_scheme() const;
  const SchemeHistory& history() const { return history_; }
  // Changes whenever `scheme` does, which ends the life of the routers.
  uint64_t generation() const { return generation_; }
  TableRouter& router(TableId table);

  // Within the lane's open transaction.
  void put_event(const Event& event, const Audience& audience = {});
  void commit(const SourcePosition& end);
  // Also voids the early transactions.
  void abort();
  // Between transactions: an event in a transaction of its own.
  void announce(const Event& event, const Audience& audience = {});

  // Flushes and syncs. The source may forget its log before the position that this returns.
  SourcePosition sync();
  // Between transactions: the same, with a checkpoint at the lane's end.
  void save();

  // Gets each checkpoint's frame and bytes.
  std::function<void(FrameNumber, const std::string&)> on_checkpoint = [](FrameNumber, const std::string&) {};

 private:
  Epoch promoted_at() const { return node_.active_topology()->topology.origin_of(stream_).promoted_at(); }
  void end_recovery();
  void adopt(StreamScheme scheme);
  void write_checkpoint(const FrameHeader& newest);
  void checkpoint(const FrameHeader& newest);

  Node& node_;
  std::string stream_;
  StreamQueue& queue_;
  std::filesystem::path checkpoint_path_;
  std::filesystem::path recovery_path_;
  bool recovering_ = false;
  SchemeHistory history_;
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
