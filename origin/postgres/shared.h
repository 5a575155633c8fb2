#pragma once

#include <atomic>
#include <stop_token>
#include <string>

#include "origin/audit/audit_planner.h"
#include "origin/load/load_planner.h"
#include "origin/load/recent_commits.h"
#include "origin/markers.h"
#include "origin/postgres/catalog_journal.h"
#include "origin/postgres/setup.h"
#include "origin/postgres/source_server.h"
#include "origin/postgres/wal/pgoutput.h"
#include "origin/requests.h"
#include "origin/status.h"
#include "origin/stream/live_writer.h"

namespace fanlog {

// What an origin's threads share: capture, which alone writes to `live`, the coordinator, and one for each load.
struct OriginShared {
  OriginShared(Node& host, const std::string& origin, const std::string& url, DdlCapture capture,
               const std::filesystem::path& node_folder)
      : node(host),
        name(origin),
        stream(host.active_topology()->topology.node(origin).stream()),
        slot(slot_name(origin)),
        ddl(capture),
        server(url, slot, node_folder),
        folder(node_folder),
        queue(host.queue(stream)),
        live(host, stream, folder),
        copies(host, stream),
        status(host, live, copies) {}

  pg::ConnectionOptions options(const std::stop_token& stop, bool replication = false) const {
    return {slot, replication, [stop] { return stop.stop_requested(); }};
  }

  pg::Connection connect(const std::stop_token& stop, bool replication = false) const {
    pg::Connection connection(server.url(), options(stop, replication));
    // The origin may itself be the standby that a synchronous commit waits for.
    if (!replication) connection.execute("set synchronous_commit = local; set jit = off");
    return connection;
  }

  // For work that takes locks on the application's tables: the source ends it soon if this process freezes or its
  // network fails.
  pg::Connection connect_with_timeouts(const std::stop_token& stop) const {
    pg::Connection connection = connect(stop);
    connection.execute("set tcp_user_timeout = '20s'; set idle_in_transaction_session_timeout = '20s'");
    return connection;
  }

  Epoch epoch() const { return queue.newest(kLiveLane).value().header().epoch; }

  // Writes a marker into the source's log, and has the capture thread call `action` when it gets there.
  void order(pg::Connection& source, Markers::Action action) {
    const uint64_t id = markers.add(std::move(action));
    try {
      source.execute("select pg_logical_emit_message(true, $1, $2::text)", {kMarkerPrefix, std::to_string(id)});
    } catch (const Error&) {
      markers.take(id);
      throw;
    }
  }

  Node& node;
  const std::string name;
  const std::string stream;
  const std::string slot;
  const DdlCapture ddl;
  // Whether it goes without event triggers. That is known once it captures.
  std::atomic<bool> polls = false;
  SourceServer server;
  const std::filesystem::path folder;
  StreamQueue& queue;
  LiveWriter live;
  QuorumGate copies;
  OriginStatus status;
  Markers markers;
  CatalogJournal journal;
  Requests requests;
  RecentCommits recent_commits;
  LoadPlanner planner;
  AuditPlanner audit_planner;
  // Keeps the last frame of a role swap apart from calling that off.
  std::mutex handover_mutex;
  // Capture's own. Until the disk has had no room for an open transaction.
  bool takes_open_transactions = true;
};

}  // namespace fanlog
