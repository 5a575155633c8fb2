#pragma once

#include <functional>
#include <map>
#include <string>

#include "relay/net/message.h"
#include "relay/node/peers.h"
#include "relay/queue/queue_room.h"
#include "support/runtime/clock.h"

namespace fanlog::link {

// The pulls that a child has under way, at most one for each lane. It puts frames together from their chunks, and
// gives the parent credit for more only while the queue has room.
class Pulls {
 public:
  struct Fetch {
    std::string parent;
    Pull pull;
    // The chunks of the next frame that have arrived so far.
    std::string frame;
    uint32_t frame_size = 0;
    uint64_t consumed = 0;
    uint64_t credited = 0;
    // Its frames go to the Backfill, and not to the end of the lane.
    bool is_backfill = false;
    Instant fed_at;

    // The parent has no such pull, as the queue is full.
    bool paused() const { return pull.id == 0; }
  };

  // `on_cancelled` is called whenever a pull is cancelled. The references must outlive it.
  Pulls(const QueueRoom& room, const Clock& clock, Send send, std::function<void()> on_cancelled);

  const std::map<LaneId, Fetch>& all() const { return fetches_; }
  // Null if the lane is not pulled.
  const Fetch* of(LaneId lane) const;
  // Null unless a message from `parent` with these ids answers a pull that still runs.
  Fetch* find_running(const std::string& parent, LaneId lane, uint64_t pull);

  // Replaces the lane's pull. Without room, the new one starts out paused.
  void start(const std::string& parent, Pull pull, bool is_backfill);
  // Says whether the fetch now holds a whole frame.
  bool add_chunk(Fetch& fetch, const Chunk& chunk);
  void pause(Fetch& fetch);
  void cancel(LaneId lane);
  void cancel_all();
  // Ends the parent's pulls, and keeps half-received frames so that the next pull can resume them.
  void on_closed(const std::string& parent);
  void drop_half_frames_unless(const std::function<bool(LaneId)>& is_wanted);

  // Credits each pull that has room and has consumed at least `least` bytes since its last credit, or any if the
  // parent has asked for that.
  void grant_credit(uint64_t least);
  // Pauses the pulls that have gone without credit for a while.
  void pause_starved();

 private:
  void keep_half_frame(const Fetch& fetch);

  const QueueRoom& room_;
  const Clock& clock_;
  const Send send_;
  const std::function<void()> on_cancelled_;

  std::map<LaneId, Fetch> fetches_;
  // The pulls that a closed link or a full queue cut off in the middle of a frame.
  std::map<LaneId, Fetch> cut_off_;
  uint64_t last_id_ = 0;
  bool is_credit_wanted_ = false;
};

}  // namespace fanlog::link
