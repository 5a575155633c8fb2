#include "sink/role_swap.h"

#include "scheme/frames/seal.h"
#include "sink/apply/live_applier.h"
#include "support/log.h"

namespace fanlog {
namespace {

Replica open_replica(const Node& node, const SinkOptions& options, const std::stop_token& stop,
                     bool is_leaving = false) {
  return {options.open({options.url, options.name, [stop] { return stop.stop_requested(); }, is_leaving}), options.name,
          node.governing()->topology.node(options.name).stream()};
}

// A transaction whose end has not come is rolled back with the replica.
void apply_the_rest(Node& node, StreamQueue& queue, const SinkOptions& options, const std::stop_token& stop) {
  Recipient recipient(options.name, [&node] { return node.key(); });
  ApplyMemory memory;
  AuditMemory audit_memory;
  while (true) {
    try {
      Replica replica = open_replica(node, options, stop);
      if (!replica.progress()) return;
      if (replica.is_lost()) throw Error("its database has missed changes, and cannot carry the stream on");
      Auditor auditor(replica, queue, recipient, audit_memory);
      LiveApplier live(replica, auditor, queue, recipient, memory, options.folder);
      while (live.work()) {
        if (stop.stop_requested()) throw Unavailable("interrupted");
      }
      return;
    } catch (const Rollback&) {
      continue;
    }
  }
}

}  // namespace

std::optional<Legacy> drain(Node& node, const SinkOptions& options, const std::stop_token& stop) {
  const NodeSpec self = node.governing()->topology.node(options.name);
  StreamQueue& queue = node.queue(self.stream());
  const std::optional<Frame> newest = queue.newest(kLiveLane);
  // Frames of its own epoch are from a takeover that was cut short.
  if (newest && newest->header().epoch < self.promoted_at()) apply_the_rest(node, queue, options, stop);

  Replica replica = open_replica(node, options, stop, true);
  if (!replica.progress()) return std::nullopt;
  replica.flush();
  for (const auto& [table, load] : replica.loads()) {
    log::error("{} was waiting for a load, and goes on with the rows that it has here",
               replica.view(table)->name.text());
  }
  const Progress& progress = *replica.progress();
  Legacy legacy{replica.catalog().restate(), replica.document()};
  if (newest && newest->header().number + 1 >= progress.position.frame) {
    legacy.next = header_after(*newest);
    return legacy;
  }
  // A power cut took frames from the queue that the target has.
  queue.start_over();
  legacy.next = {.epoch = progress.position.epoch,
                 .number = progress.position.frame,
                 .previous = progress.previous,
                 .commit_time = progress.commit_time,
                 .total_changes = progress.total_changes,
                 .total_bytes = progress.total_bytes};
  return legacy;
}

void join_in_place(Node& node, const SinkOptions& options, const Legacy& legacy, const std::stop_token& stop) {
  Replica replica = open_replica(node, options, stop);
  if (replica.progress()) return;
  const FrameHeader& next = legacy.next;
  replica.set_progress({.position = {next.epoch, next.number},
                        .previous = next.previous,
                        .source_position = next.source_position,
                        .commit_time = next.commit_time,
                        .total_bytes = next.total_bytes,
                        .total_changes = next.total_changes,
                        .oldest_open = next.oldest_open});
  replica.join({legacy.catalog, node.governing()->document, true, 1}, true);
  replica.commit();
  replica.flush();
}

}  // namespace fanlog
