#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "scheme/audit.h"
#include "tools/fanlog/client/cluster_status.h"

namespace fanlog {

enum class Stage { Capture, Link, Apply };
std::string_view to_string(Stage stage);

// The stage of one node that adds most lag, if that is much.
struct Bottleneck {
  Stage stage = Stage::Capture;
  double seconds = 0;
};

// Why no change can reach a node: every way to it leads through a node that is silent or has stopped passing frames on.
struct CutOff {
  // The highest of those nodes.
  std::string by;
  // What is wrong with that node, as a clause that begins with its name.
  std::string cause;
};

// The commits of a writable copy.
struct WriteFigures {
  // Those whose outcome has not come back, and the age of the oldest.
  std::optional<uint64_t> pending;
  std::optional<double> oldest_seconds;
  // Those that the source has on record as refused.
  std::optional<uint64_t> refused;
};

// One node's part in one stream, as status shows it. What is not known is missing.
struct StatusRow {
  std::string name;
  Role role = Role::Relay;
  std::string stream;
  // This is empty for an origin.
  std::string parent;
  // How many rows it is beneath.
  size_t depth = 0;
  NodeState state = NodeState::Unreachable;
  // Its last report, which is old if the node is unreachable.
  std::optional<NodeReport> report;
  // Its queue is behind the source by the receive lag, of which the link from its parent adds the link lag. A sink's
  // target is behind its queue by the apply lag. The lag is the sum of the receive lag and the apply lag.
  std::optional<double> lag_seconds;
  std::optional<double> receive_lag_seconds;
  std::optional<double> link_lag_seconds;
  std::optional<double> apply_lag_seconds;
  std::optional<Bottleneck> bottleneck;
  // Why the node counts as stalled, or empty. It `is_starved` if that is because nothing comes into its queue.
  std::string stall;
  bool is_starved = false;
  std::chrono::seconds stall_after{0};
  std::optional<uint64_t> backlog_bytes;
  std::string error;
  std::vector<std::string> warnings;
  // Each is in `error` or `warnings` too. An unreachable node has none, as they may be over.
  std::vector<Trouble> troubles;
  std::optional<CutOff> cut_off;
  uint64_t conflicts = 0;
  std::vector<std::string> out_of_sync;
  std::optional<WriteFigures> writes;
  uint32_t copies = 1;
  std::chrono::seconds delay{0};
  std::optional<Pause> pause;
  // The newest frame format that it reads.
  std::optional<FrameFormat> frame_format;
  bool is_feed = false;
  bool healthy = false;

  // A parent that has restarted recalls only a silent node's position, version and audit, and when it last heard of it.
  bool has_figures() const { return report && (state != NodeState::Unreachable || report->topology_version != 0); }
  bool has_version() const { return has_figures() || (report && report->role.applied_topology != 0); }
  // Whether it is loading tables into a copy that has been whole, so that the load counts in its lag.
  bool loads_again() const { return report && report->role.tables_loading > 0 && lag_seconds; }
  // The oldest comes first. There are none if the report's are malformed.
  std::vector<AuditOutcome> audits() const;
};

struct TreeStatus {
  // Stream by stream, each node right before those beneath it.
  std::vector<StatusRow> rows;
  // In seconds since 1970.
  double time = 0;
  // This is 0 if no node answered with a document.
  uint64_t topology_version = 0;
  bool file_differs = false;
  // It has only the nodes on this host and those beneath them.
  bool is_partial = false;
  bool healthy = false;

  // The row with the worst bottleneck, or null if none has one.
  const StatusRow* bottleneck() const;
};

// Asks the origins, `also` unless it is empty, and the nodes beneath those that are silent.
TreeStatus gather_status(ClusterClient& board, const std::string& also);
// Asks only on this host, which needs no operator's key. It has no rows if no node runs here.
TreeStatus gather_local_status(const TopologyFile& file, const std::string& also);

// A line each on the node's copies, standby, delay and pause, where it has any.
std::vector<std::string> describe_safeguards(const StatusRow& row);

// Gives one line, with its end.
std::string to_json(const TreeStatus& status);

}  // namespace fanlog
