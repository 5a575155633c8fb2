#pragma once

#include <filesystem>
#include <string>

#include "origin/limits.h"
#include "origin/load/recent_commits.h"
#include "origin/markers.h"
#include "origin/stream/live_view.h"
#include "relay/node/node.h"

// Only the capture thread may write the live lane, since the order of its frames is the order of the source's commits.
// The two types here keep to that: every thread gets an OriginContext, which has no way to a LiveWriter, and only the
// capture thread gets a CaptureOutput. Another thread writes by leaving an action with `Markers`.
namespace fanlog {

class LiveWriter;
class OriginStatus;
class QuorumGate;
class Requests;

struct OriginContext {
  Node& node;
  const std::string name;
  const std::string stream;
  const std::filesystem::path folder;
  const OriginLimits limits;
  StreamQueue& queue;
  const LiveView& live;
  Markers& markers;
  const RecentCommits& recent_commits;

  Troubles& troubles() const { return queue.signals().troubles(); }
  // The stream must have begun.
  Epoch epoch() const { return queue.newest(kLiveLane).value().header().epoch; }
};

struct CaptureOutput {
  LiveWriter& live;
  // A source whose readers see a commit only some time after its log does must list each commit here.
  RecentCommits& recent_commits;
  QuorumGate& quorum;
  OriginStatus& status;
  // A capture that halts at a transaction waits here for the order to skip it.
  Requests& requests;
};

}  // namespace fanlog
