#include "tools/fanlog/node/role_change.h"

#include <algorithm>
#include <utility>

#include "origin/postgres/promotion/demote.h"
#include "origin/postgres/promotion/promote.h"
#include "origin/postgres/promotion/read_only.h"
#include "sink/postgres/postgres_target.h"
#include "sink/postgres/stored_catalog.h"
#include "sink/role_swap.h"
#include "sink/target/target.h"
#include "support/log.h"
#include "support/pacing.h"

namespace fanlog {
namespace {

using Kind = ControlRequest::Kind;

pg::Connection connect(const SinkOptions& options, const std::stop_token& stop) {
  return pg::Connection(options.url, {.application_name = slot_name(options.name),
                                      .interrupted = [stop] { return stop.stop_requested(); }});
}

NodeSpec origin_above(const Node& node, const std::string& name) {
  const std::shared_ptr<const ActiveTopology> active_topology = node.active_topology();
  return active_topology->topology.origin_of(active_topology->topology.node(name).stream());
}

bool was_origin(const Node& node, const std::string& name) {
  const std::vector<Predecessor> earlier = origin_above(node, name).predecessors;
  return std::any_of(earlier.begin(), earlier.end(), [&](const Predecessor& one) { return one.name == name; });
}

// The sink goes on meanwhile, and DDL that it applies can make the look fail.
ControlReply examine_running_sink(const Node& node, const SinkOptions& options, const std::stop_token& stop) {
  const auto stored_catalog = [&] {
    pg::Connection target = connect(options, stop);
    return read_stored_catalog(target, options.name);
  };
  for (Catalog catalog = stored_catalog();;) {
    try {
      pg::Connection target = connect(options, stop);
      return examine_successor(target, options.name, catalog, origin_above(node, options.name).rules);
    } catch (const Error&) {
      const Catalog before = std::exchange(catalog, stored_catalog());
      if (before.restate().defined == catalog.restate().defined) throw;
    }
  }
}

}  // namespace

SinkPast past_as_sink(Node& node, const SinkOptions& options) {
  return {.drain = [&](const std::stop_token& stop) { return drain(node, options, stop); },
          .forget =
              [&] {
                teardown_postgres_target({options.url, options.name});
              }};
}

ControlReply answer_as_sink(Node& node, const SinkOptions& options, SlowRequests& slow, const ControlRequest& request) {
  const Kind kind = request.kind;
  if (kind != Kind::Examine && kind != Kind::Close && kind != Kind::Reopen) {
    return {.error = fmt::format("{} is not an origin, and only an origin can do this", options.name)};
  }
  if (!pg::is_connection_string(options.url)) return {.error = "only a PostgreSQL target can become the source"};
  return slow.answer(request.id, [&node, &options, kind](const std::stop_token& stop) -> ControlReply {
    if (kind == Kind::Examine) return examine_running_sink(node, options, stop);
    pg::Connection target = connect(options, stop);
    if (kind == Kind::Close) prepare_promotion(target, stop);
    if (kind == Kind::Reopen) admit_sessions(target);
    if (kind == Kind::Reopen && was_closed(target) && !was_origin(node, options.name)) open_to_writes(target, stop);
    return {};
  });
}

void undo_swap(const std::string& name, const std::string& url, const std::filesystem::path& folder, Role role) {
  if (!pg::is_connection_string(url)) return;
  pg::Connection database = connect({.name = name, .url = url}, {});
  if (role == Role::Sink &&
      database.execute("select from pg_publication where pubname = $1", {slot_name(name)}).rows() > 0) {
    teardown_postgres_source(name, url, folder);
  }
  admit_sessions(database);
  if (was_closed(database)) open_to_writes(database, {});
}

void run_sink_after_swap(Node& node, SinkOptions options, const std::stop_token& stop) {
  if (!was_origin(node, options.name) || !pg::is_connection_string(options.url)) return run_sink(node, options, stop);
  const NodeSpec origin = origin_above(node, options.name);
  std::string logged;
  for (Backoff backoff(std::chrono::seconds(2));;) {
    try {
      pg::Connection database = connect(options, stop);
      step_down(database, options.name, options.folder, node.queue(origin.stream()), stop,
                [&](const HandoverState& handover_state) {
                  join_in_place(node, options, handover_state, stop);
                  claim_adopted_objects(database, options.name);
                });
      break;
    } catch (const Error& trouble) {
      const std::string error = fmt::format("cannot turn the old source into a target: {}", trouble.what());
      if (error != std::exchange(logged, error)) log::warning("{}", error);
      node.publish(origin.stream(), {.error = error}, true);
    }
    if (!rest(stop, backoff.next())) return;
  }
  options.reason_for_own_rows = fmt::format(
      "this was the source before {} was promoted, and may hold commits that the stream lacks", origin.name);
  run_sink(node, options, stop);
}

}  // namespace fanlog
