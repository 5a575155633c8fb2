#pragma once

#include <atomic>
#include <stop_token>
#include <string>

#include "origin/live_writer.h"
#include "origin/load_planner.h"
#include "origin/markers.h"
#include "origin/postgres/setup.h"
#include "origin/recent_commits.h"
#include "origin/requests.h"
#include "origin/status.h"

namespace fanlog {

// What an origin's threads share: capture, which alone writes to `live`, upkeep, and one for each load.
struct OriginShared {
  OriginShared(Node& host, const std::string& origin, std::string source_url, const std::filesystem::path& folder)
      : node(host),
        name(origin),
        slot(slot_name(origin)),
        url(std::move(source_url)),
        queue(host.queue(origin)),
        live(host, origin, folder),
        status(host, live) {}

  pg::Connection connect(const std::stop_token& stop, bool replication = false) const {
    pg::Connection connection(url, {slot, replication, [stop] { return stop.stop_requested(); }});
    // The origin may itself be the standby that a synchronous commit waits for.
    if (!replication) connection.execute("set synchronous_commit = local; set jit = off");
    return connection;
  }

  uint64_t epoch() const { return queue.newest(kLiveLane).value().header().epoch; }

  // Has upkeep write a marker soon, so that the live lane passes the source's present position.
  void nudge() {
    wants_marker = true;
    queue.wake();
  }

  Node& node;
  const std::string name;
  const std::string slot;
  const std::string url;
  StreamQueue& queue;
  LiveWriter live;
  OriginStatus status;
  Markers markers;
  Requests requests;
  RecentCommits recent_commits;
  LoadPlanner planner;
  // At first for the loads that the last run left waiting.
  std::atomic<bool> wants_marker = true;
};

}  // namespace fanlog
