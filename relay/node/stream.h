#pragma once

#include <string>

#include "relay/control/last_known.h"
#include "relay/control/report_board.h"
#include "relay/net/downlinks.h"
#include "relay/net/report_pacer.h"
#include "relay/net/uplinks.h"
#include "relay/node/link_watch.h"
#include "relay/node/peers.h"
#include "relay/node/topology_store.h"
#include "relay/proposals/proposal_link.h"
#include "relay/transfer/fetcher.h"
#include "relay/transfer/origin_recovery.h"
#include "relay/transfer/quorum.h"
#include "relay/transfer/sender.h"

namespace fanlog::link {

// One stream on one node: frames from a parent, frames to the children, and reports and proposals the other way.
class Stream {
 public:
  Stream(std::string name, DiskQueue& queue, TopologyStore& topology_store, Uplinks& uplinks, Downlinks& downlinks,
         RefusalLog& refusals, const Clock& clock);

  void on_topology_changed();
  // Messages of nodes that are not this stream's parents or children are ignored.
  void on_parent_message(const std::string& parent, const Body& body);
  void on_child_message(const std::string& child, const Body& body);
  void on_parent_closed(const std::string& parent);
  void on_child_closed(const std::string& child);

  // Returns when it next has something to do, ticks aside. Throws an Error if the disk has failed.
  Instant advance();
  void tick(const QueueSizeLimit::Others& others);
  // Whether nothing but heartbeats has happened for a while, so that a tick a second is enough. `advance` is then still
  // due once a second.
  bool is_idle() const;
  void refresh_report();
  void store_notes();

  // False once an activation has taken the stream from this node.
  bool carried() const { return carried_; }
  const Peers& peers() const { return peers_; }
  // Whether it has parents, and none answers.
  bool cut_off() const { return !peers_.parents.empty() && fetcher_.connected().empty(); }

  // Whether this is an origin whose stream has gone on in a later epoch without it. It then serves nothing.
  bool is_fenced() const { return fenced_by_ != 0; }

  // Any thread may call these five.
  OriginRecovery& origin_recovery() { return origin_recovery_; }
  DiskQueue& queue() { return queue_; }
  ProposalSpool& proposals() { return proposals_.spool(); }
  ReportBoard& board() { return board_; }
  CopyCount copies() const { return copies_.count(); }

 private:
  void note_activity() { active_at_ = clock_.now(); }
  bool has_work_for_ticks() const;
  std::string link_error() const;
  void collect_reports(bool all);
  void send_reports();
  std::string gap_or_fence() const;
  void watch_for_gap();
  bool is_overtaken_by(Epoch epoch) const;
  void watch_for_successor(const std::string& child, const Body& body);
  void fence(Epoch epoch);
  void store_times_heard();
  void store_proofs();

  const std::string name_;
  DiskQueue& queue_;
  TopologyStore& topology_store_;
  Uplinks& uplinks_;
  RefusalLog& refusals_;
  const Clock& clock_;
  Peers peers_;
  Cursors cursors_;
  Retention retention_;
  Backfill backfill_;
  Fetcher fetcher_;
  Sender sender_;
  Quorum copies_;
  OriginRecovery origin_recovery_;
  ReportBoard board_;
  LastKnown last_known_{queue_.notes(), clock_};
  LinkWatch link_watch_;
  ProposalLink proposals_;
  CheckpointKeeper checkpoint_keeper_{queue_.notes()};
  // There is one for each parent that has been sent a report in its present session.
  std::map<std::string, ReportPacer> report_pacers_;
  bool carried_ = false;
  // Only an origin uses these two.
  Settled settled_;
  uint64_t fenced_by_ = 0;
  Instant report_at_;
  Instant active_at_;
  // How far the live lane was at the last `advance`.
  FrameNumber seen_next_ = 0;
  Fetcher::Status reported_;
  bool ever_connected_ = false;
  std::string logged_gap_;
  // When there last was no gap.
  Instant unbroken_at_;
  std::optional<Instant> started_over_at_;
  std::string started_over_for_;
  std::string stored_times_;
  std::string stored_formats_;
  Instant store_times_at_;
  Instant store_proofs_at_;
};

}  // namespace fanlog::link
