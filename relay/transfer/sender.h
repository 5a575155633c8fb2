#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "relay/net/network.h"
#include "relay/net/refusal_log.h"
#include "relay/node/peers.h"
#include "relay/queue/disk_queue.h"
#include "relay/retention/retention.h"
#include "relay/transfer/backfill.h"
#include "relay/transfer/send_window.h"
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
  // Says when a byte last came from the child, and how long a silence its link may show.
  void on_alive(const std::string& child_name, Instant heard_at, Instant::duration patience);
  void on_closed(const std::string& child) { children_.erase(child); }

  // Sends what it can. Returns when to go on, if it stopped to let others run or to keep to a child's rate.
  std::optional<Instant> advance(const Settled& settled);

  // Says whether a child reads only frame format 1, and can pass over any frame as no sink beneath it has joined.
  std::function<bool(const std::string& child)> is_old_newcomer = [](const std::string&) { return false; };

 private:
  // A frame of which the window or a rate has held some back.
  struct Begun {
    // If memory is short, the frame is let go and read again later, and `slice` has its next bytes.
    std::optional<Frame> frame;
    std::string slice;
    uint32_t size = 0;
    uint32_t sent = 0;

    std::string_view ready() const { return frame ? frame->bytes().substr(sent) : slice; }
  };

  struct OpenPull {
    Pull pull;
    // Null until the first frame is known.
    std::unique_ptr<LaneReader> reader;
    FrameNumber next = 0;
    uint64_t sent = 0;
    uint64_t consumed = 0;
    uint64_t last_turn = 0;
    std::optional<Begun> begun;
    // Since when it waits for a frame that is being fetched again.
    std::optional<Instant> lacking_since;

    uint64_t in_flight() const { return sent - consumed; }
    uint64_t held_back() const { return begun && begun->frame ? begun->size - begun->sent : 0; }
  };

  struct Child {
    std::map<LaneId, OpenPull> open_pulls;
    SendWindow window;
    // How much of what is in flight does not count against the shared budget, as the link holds it.
    uint64_t on_the_wire = 0;
    Instant heard_at;
    Instant::duration patience = kSilence;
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
  void on_credit(const std::string& child_name, Child& child, const Credit& credit);
  bool take_turns(std::vector<Turn> turns);
  bool has_room(const Turn& turn, bool caught_up) const;
  bool may_send_chunk(const Turn& turn);
  Outcome take_turn(const Turn& turn);
  Outcome lack_frame(const Turn& turn);
  Outcome refuse(const Turn& turn, Refusal::Reason reason);
  bool waits_for_rate(const Child& child);
  void begin_frame(const Turn& turn, const Frame& frame);
  void send_chunks(const Turn& turn);
  void send_chunk(const Turn& turn);
  void let_go_of_frame(OpenPull& open_pull);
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
  uint64_t sent_bytes_ = 0;
  // The bytes that this node may be holding for the children that answer. They are counted anew in each `advance`.
  uint64_t in_flight_ = 0;
  std::optional<Instant> rate_allows_at_;
};

}  // namespace fanlog::link
