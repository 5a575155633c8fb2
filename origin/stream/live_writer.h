#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "origin/follow/follower.h"
#include "origin/limits.h"
#include "origin/stream/checkpoint_room.h"
#include "origin/stream/fleet_pace.h"
#include "origin/stream/lane_writer.h"
#include "origin/stream/live_view.h"
#include "origin/stream/masked_scheme.h"
#include "origin/stream/routing.h"
#include "relay/node/node.h"
#include "support/error.h"
#include "support/runtime/clock.h"

namespace fanlog {

class CascadeTracker;

// The origin may not go on until the operator acts. The error's text is complete, with its remedy.
using Halt = ErrorOf<ErrorKind::Halt>;

// Writes the live lane, and knows the scheme at its end. It belongs to the capture thread; others get its `view`.
class LiveWriter {
 public:
  // Recovers the scheme from the node's folder and queue, and aborts a transaction that was left open. It has not begun
  // if the queue is empty, or if the frames in it await a `fork`.
  LiveWriter(Node& node, std::string stream, const std::filesystem::path& folder, const OriginLimits& limits = {},
             ChangeText change_text = {}, NativeMasker mask_native = {});

  bool has_begun() const { return !scheme_.document.empty(); }
  bool has_lane() const { return lane_.has_value(); }
  // `start` need only describe the source, here and in `fork`.
  void begin_stream(EpochStart start, const SourcePosition& source_position);
  // Empties the queue, to make way for the frames that the children give back. Every restart empties it again, until
  // `fork` or `begin_stream` has been called.
  void set_recovering();
  // Begins `epoch` with the frame `next`, which follows the lane's last, and with `scheme` as the scheme there. It
  // writes `start` and `events`, and saves a checkpoint.
  // Capture goes on from `position`. The lane gets there only with the commit of the events: if that passes over a gap,
  // an earlier frame with the position would tell its readers that no change is missing.
  void fork(StreamScheme scheme, FrameHeader next, Epoch epoch, EpochStart start, const std::vector<Event>& events,
            const SourcePosition& position);

  LaneWriter& lane() { return *lane_; }
  const std::string& stream() const { return stream_; }
  // It includes the open transaction's events.
  const StreamScheme& scheme() const { return scheme_; }
  const LiveView& view() const { return view_; }
  // Changes whenever `scheme` does, which ends the life of the routers.
  uint64_t generation() const { return generation_; }
  TableRouter& router(TableId table);

  // The lane must have an open transaction.
  void put_event(const Event& event, const Audience& audience = {});
  void commit(const SourcePosition& end);
  // Voids the open transaction, and the early ones too.
  void abort();
  // Writes an event in a transaction of its own. No other may be open.
  void announce(const Event& event, const Audience& audience = {});
  // Hashes with the node's present key from here on. If sinks hold the hashes of another, it first has them load those
  // tables again. Call it before capture begins and after an activation, with no transaction open.
  void follow_mask_key();

  // Call this before capture begins. It has the sinks load again the tables for which `follow` has lost its rows.
  void resume_following();
  // These four are for the actions of markers, and are described in Follower. The first must come before any event.
  FollowSnapshot follow_snapshot() { return follower_.snapshot(last_commit_.source_position); }
  bool catch_up_index(IndexCatchUp& progress);
  std::shared_ptr<const uint64_t> keep_index_journal(IndexId index) { return follower_.keep_journal(index); }
  void rebuild_index(IndexId index);

  // Works out the changes that foreign keys make without a trace in the source's log.
  CascadeTracker& cascades() { return *cascades_; }
  // Call this before capture begins.
  void resume_cascades();

  // Flushes and syncs. The source may forget its log before the position that this returns. If the disk is too full for
  // the newest frames, it waits for room, and throws Unavailable on a stop.
  SourcePosition sync();
  // The same for a reader that must go on answering its source: frames for which there is no room are left for later.
  SourcePosition sync_what_fits();
  // How long the bundle should go on gathering, by the FleetPace. Until then, capture may call `sync_written`, which
  // leaves the bundle alone, in place of `sync`.
  std::chrono::milliseconds bundle_wait();
  SourcePosition sync_written();
  // Syncs, and saves a checkpoint at the lane's end. No transaction may be open.
  void save();

  // It ends the waits for room.
  std::stop_token stop;
  // It is called with each checkpoint's frame and bytes.
  std::function<void(FrameNumber, const std::string&)> on_checkpoint = [](FrameNumber, const std::string&) {};

 private:
  Epoch promoted_at() const { return node_.active_topology()->topology.origin_of(stream_).promoted_at(); }
  void open_lane(FrameHeader next);
  Routing& routing();
  void settle_following();
  void put_reloads(const Follower::Reloads& reloads);
  void announce_reloads(const Follower::Reloads& reloads);
  void await_room_in_transaction();
  std::chrono::milliseconds bundle_interval();
  void require_no_fence() const;
  void end_recovery();
  void adopt(StreamScheme scheme);
  void write_checkpoint(const FrameHeader& newest);
  void checkpoint(const FrameHeader& newest);
  void checkpoint_between_changes(const FrameHeader& newest);
  void checkpoint_within_change(const FrameHeader& newest);
  bool is_checkpoint_due() const;
  void flush();
  bool sync_queue();
  void await_room() const;

  Node& node_;
  std::string stream_;
  StreamQueue& queue_;
  std::filesystem::path checkpoint_path_;
  CheckpointRoom checkpoint_room_;
  std::filesystem::path recovery_path_;
  bool recovering_ = false;
  OriginLimits limits_;
  LiveView view_;
  NativeMasker mask_native_;
  std::shared_ptr<const MaskKey> mask_key_;
  std::optional<LaneWriter> lane_;
  SyncedBy synced_by_ = SyncedBy::Queue;
  FleetPace pace_;
  // When `sync` last wrote a bundle that left many sinks out.
  std::optional<Instant> paced_at_;

  StreamScheme scheme_;
  bool scheme_uncommitted_ = false;
  // The last frame of the newest event that has changed the scheme, and the scheme before that event's transaction.
  FrameNumber changed_at_ = 0;
  std::shared_ptr<const StreamScheme> before_change_;
  uint64_t generation_ = 1;
  Routing routing_;
  uint64_t routed_generation_ = 0;
  Follower follower_;
  std::shared_ptr<CascadeTracker> cascades_;
  Commit last_commit_;

  SourcePosition synced_position_;
  uint64_t saved_generation_ = 0;
  uint64_t saved_uncommitted_generation_ = 0;
  uint64_t saved_total_bytes_ = 0;
  Instant saved_at_;
};

}  // namespace fanlog
