#pragma once

#include <string>

#include "relay/control/report_board.h"
#include "relay/net/downlinks.h"
#include "relay/net/uplinks.h"
#include "relay/transfer/fetcher.h"
#include "relay/transfer/origin_recovery.h"
#include "relay/transfer/sender.h"

namespace fanlog::link {

// Tells the parts of one stream what the sessions know of their links, so that all go by the same patience, and puts
// the links' failures into the stream's troubles.
class LinkWatch {
 public:
  // All of these must outlive the watch.
  struct Parts {
    const Peers& peers;
    Fetcher& fetcher;
    Sender& sender;
    OriginRecovery& origin_recovery;
    ReportBoard& board;
    StreamSignals& signals;
  };

  LinkWatch(std::string stream, const Uplinks& uplinks, const Downlinks& downlinks, const Parts& parts,
            const Clock& clock);

  // The child has said that its reports wait this long for their turn on the link.
  void on_reports_late(const std::string& child, Instant::duration late_by);
  void on_child_closed(const std::string& child) { reports_late_by_.erase(child); }
  // Call it a few times a second.
  void tick();

 private:
  void follow_child(const std::string& child);
  void note_troubles();
  std::optional<Trouble> trouble_with(const std::string& parent, bool has_offered) const;
  std::optional<Trouble> trouble_with_children() const;

  const std::string stream_;
  const Uplinks& uplinks_;
  const Downlinks& downlinks_;
  const Parts parts_;
  const Clock& clock_;
  std::map<std::string, Instant::duration> reports_late_by_;
  // Since when each parent has had a session and offered nothing.
  std::map<std::string, Instant> unoffered_since_;
  // The subjects of the troubles that it has raised.
  std::set<std::string> raised_;
};

}  // namespace fanlog::link
