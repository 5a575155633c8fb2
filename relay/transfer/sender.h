#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "relay/net/message.h"
#include "relay/net/refusal_log.h"
#include "relay/node/peers.h"
#include "relay/queue/disk_queue.h"
#include "relay/retention/retention.h"
#include "relay/transfer/backfill.h"
#include "support/runtime/clock.h"

namespace fanlog::link {

// The parent's side of one stream: it offers lanes, and sends each child the frames that it pulls.
class Sender {
 public:
  // The references must outlive it.
  Sender(DiskQueue& queue, const Peers& peers, Cursors& cursors, const Retention& retention, Backfill& backfill,
         RefusalLog& refusals, const Clock& clock, Send send);

  void on_peers_changed();
  // The child must be in the peers. Its first message starts its session, which lasts until `on_closed`.
  void on_message(const std::string& child_name, const Body& body);
  void on_closed(const std::string& child) { children_.erase(child); }

  // Sends what it can. Returns when to go on, if it stopped to let others run or to keep to a child's rate.
  std::optional<Instant> advance(const Settled& settled);

  // Says whether a child reads only frame format 1, and can pass over any frame as no sink beneath it has joined.
  std::function<bool(const std::string& child)> is_old_newcomer = [](const std::string&) { return false; };

 private:
  struct OpenPull {
    Pull pull;
    // Null until the first frame is known.
    std::unique_ptr<LaneReader> reader;
    FrameNumber next = 0;
    uint64_t sent = 0;
    uint64_t consumed = 0;
    uint64_t last_turn = 0;
    // The frame that a rate has stopped, and how much of it is sent.
    std::optional<Frame> begun;
    size_t begun_bytes = 0;
    // Since when it waits for a frame that is being fetched again.
    std::optional<Instant> lacking_since;

    uint64_t in_flight() const { return sent - consumed; }
  };

  struct Child {
    std::map<LaneId, OpenPull> open_pulls;
    Instant heard_at;
    // The time at which the child's `max_rate` allows the next send.
    Instant paid_at;
    bool offer_due = true;
  };

  struct Turn {
    const std::string* name;
    Child* child;
    OpenPull* open_pull;
  };

  enum class Outcome { Sent, Idle, Refused };

  std::vector<Turn> plan_turns();
  bool has_room(const OpenPull& open_pull, bool caught_up) const;
  Outcome take_turn(const Turn& turn);
  Outcome lack_frame(const Turn& turn);
  Outcome refuse(const Turn& turn, Refusal::Reason reason);
  bool waits_for_rate(const Child& child);
  void begin_frame(const Turn& turn, const Frame& frame);
  void send_chunks(const Turn& turn);
  FrameNumber first_offered_to(const std::string& name, const LaneSummary& live) const;
  void send_offer(const std::string& name, Child& child);
  // The first frame on offer, counting those that a parent could give again.
  FrameNumber first_of(const LaneSummary& live) const {
    return std::min(live.first, backfill_.reach().value_or(live.first));
  }
  // An origin offers only synced frames. After a crash it could otherwise give different frames the numbers of some
  // that it has already sent.
  FrameNumber end_of(const LaneSummary& lane) const { return peers_.role == Role::Origin ? lane.synced : lane.next; }

  DiskQueue& queue_;
  const Peers& peers_;
  Cursors& cursors_;
  const Retention& retention_;
  Backfill& backfill_;
  RefusalLog& refusals_;
  const Clock& clock_;
  const Send send_;
  std::map<std::string, Child> children_;
  Settled settled_;
  uint64_t offered_lanes_version_ = 0;
  uint64_t turns_ = 0;
  // The bytes under way to the children that answer. They are counted anew in each `advance`.
  uint64_t in_flight_ = 0;
  std::optional<Instant> rate_allows_at_;
};

}  // namespace fanlog::link
