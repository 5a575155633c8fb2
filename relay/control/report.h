#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "relay/control/apply_activity.h"
#include "relay/control/trouble.h"
#include "relay/control/write_report.h"
#include "scheme/frames/format.h"
#include "scheme/ids.h"

namespace fanlog {

// These numbers go over the wire, so they must not change.
enum class NodeState : uint16_t {
  Starting = 0,
  Loading = 1,
  CatchingUp = 2,
  Streaming = 3,
  Paused = 4,
  Standby = 5,
  Halted = 6,
  Unreachable = 7,
};
// Gives the word that status shows.
std::string_view to_string(NodeState state);

// A sink asks for the rows of a table.
struct LoadRequest {
  TableId table = 0;
  // Names this request, so that it is served once.
  uint64_t attempt = 0;
  // The token of the last step that the sink applied. An empty one asks for all rows.
  std::string resume_token;
  bool in_one_snapshot = false;
  // The sink takes these rows in the source's binary form too. A relay of 0.1.0 drops this on the way.
  bool takes_binary = false;

  bool operator==(const LoadRequest&) const = default;
};

struct LaneProgress {
  LaneId lane = 0;
  FrameNumber applied = 0;

  bool operator==(const LaneProgress&) const = default;
};

// What an origin's confirmations to its source wait for.
struct CopyWait {
  // Whether the source's commits wait for them in turn.
  bool holds_commits = false;
  // The age of the oldest frame that too few nodes have synced; 0 if there is none.
  double seconds = 0;
  // The nodes that could be a copy of that frame, and are not.
  std::vector<std::string> nodes;

  bool operator==(const CopyWait&) const = default;
};

struct TableProgress {
  TableId table = 0;
  uint64_t rows_loaded = 0;
  uint64_t rows_expected = 0;

  bool operator==(const TableProgress&) const = default;
};

// The log that a source keeps for an origin.
struct RetainedLog {
  uint64_t bytes = 0;
  // How much more the source keeps before it gives the origin up. Nothing if it sets no limit.
  std::optional<uint64_t> room_bytes;

  bool operator==(const RetainedLog&) const = default;
};

// How current a node is known to be. All of these are seconds. See FreshnessTracker.
struct Freshness {
  // The time since the newest moment at which its queue, and a sink's target, are known to have held all that the
  // source had committed. Nothing if no such moment is known.
  std::optional<double> queue_age;
  std::optional<double> copy_age;
  // The time since anything has come into its queue, and since a sink's apply or its load has got on.
  double queue_quiet_seconds = 0;
  double copy_quiet_seconds = 0;
  // The report's `silent_seconds` when these figures held. That grows while the report is on its way.
  double report_age = 0;
};

// The better of two pieces of evidence.
inline std::optional<double> lesser_age(const std::optional<double>& age, const std::optional<double>& other) {
  return !age || (other && *other < *age) ? other : age;
}

// What capture or apply says of itself. A request stays in every report until it is served, so a lost report loses no
// request.
struct RoleReport {
  // Neither `out_of_sync` nor `loads` names more tables than this.
  static constexpr size_t kMostNamedTables = 100;
  static constexpr size_t kMostLoadingNames = 5;

  NodeState state = NodeState::Starting;
  std::string error;
  uint64_t applied_topology = 0;
  Epoch epoch = 0;
  // All live frames before this one are applied (a sink) or queued (an origin).
  FrameNumber position = 0;
  // The `total_bytes`, `total_changes` and `commit_time` of the frame before `position`.
  uint64_t total_bytes = 0;
  uint64_t total_changes = 0;
  int64_t commit_time = 0;
  // How old the oldest change is that waits here: in the source's log, or in the sink's queue.
  double lag_seconds = 0;
  // How many bytes of the source's log an origin has not read.
  uint64_t source_backlog_bytes = 0;
  // Not 0 while a sink waits for the whole scheme; a new number asks again.
  uint64_t join_request = 0;
  std::vector<LoadRequest> load_requests;
  std::vector<LaneProgress> lanes;
  uint32_t tables_loading = 0;
  uint64_t rows_loaded = 0;
  uint64_t rows_expected = 0;
  // The commits of frame `position` that a sink has applied.
  uint32_t commit = 0;
  // What the operator should know before it becomes an error.
  std::vector<std::string> warnings;
  // How often the target's rows disagreed with a change, and the tables that are not known to be equal since.
  uint64_t conflicts = 0;
  std::vector<std::string> out_of_sync;
  // An encoded AuditReport, which relays only pass on.
  std::string audit;
  CopyWait copy_wait;
  // The topology version whose `delay` and pause a sink obeys.
  uint64_t obeyed_version = 0;
  // In seconds since 1970, or 0: when the last audit of every table ended, and when a scheduled one is overdue.
  int64_t audited_at = 0;
  int64_t audit_due_by = 0;
  // Some of the tables that are loading, first those that have begun.
  std::vector<TableProgress> loads;
  // The names of the first few of those.
  std::vector<std::string> loading_names;
  // An origin has this once it has asked its source.
  std::optional<RetainedLog> retained_log;
  // The links fill this in from the stream's ApplyTracker, as a sink that is blocked publishes nothing.
  ApplyActivity apply;
  WriteReport writes;

  bool operator==(const RoleReport&) const = default;
};

// One node's part in one stream. Each node passes its own and its children's up the tree.
struct NodeReport {
  std::string name;
  std::string stream;
  // Whom it takes frames from now.
  std::string parent;
  // The version of the topology that its links follow.
  uint64_t topology_version = 0;
  // What capture or apply says; a relay's is made from its queue and link. A fault of those two shows here in any role.
  RoleReport role;
  // All live frames before this one are in its queue.
  FrameNumber received = 0;
  // The epoch of the newest of those frames, or 0 if there are none.
  Epoch received_epoch = 0;
  uint64_t queue_bytes = 0;
  double changes_per_second = 0;
  // How long ago the node that hands out this report last heard of it. After a few seconds it is Unreachable.
  double silent_seconds = 0;
  // Another process waits to take over the node's folder.
  bool has_standby = false;
  // The `commit_time` of the newest frame in its queue. The `status` of 0.1.0 takes its lags from this and the next.
  int64_t received_commit_time = 0;
  // How long the frame at the role's position has been in the queue, counted from the node's start at most.
  double waiting_seconds = 0;
  // How large the queue may be, by `max_queue` and by its disk; 0 if that is not known.
  uint64_t queue_limit_bytes = 0;
  // The rate at which changes enter its queue. `changes_per_second` is the rate at which its role handles them.
  double received_per_second = 0;
  // The newest frame format that it reads. This is 0 if it is of the release 0.1.0, or if the report came through such
  // a node, which drops the fields that it does not know.
  FrameFormat frame_format = 0;
  // The newest that it and all nodes beneath it are known to read, which is what an origin writes.
  FrameFormat common_format = 0;
  // What a later release reports. Relays pass it on unread.
  std::string extension;
  // The worst comes first. Each is in the role's `error` or `warnings` too, as a node of 0.1.0 passes on only those.
  std::vector<Trouble> troubles;
  // This is missing if the node that hands out the report is of 0.1.0.
  std::optional<Freshness> freshness;
};

}  // namespace fanlog
