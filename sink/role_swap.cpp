#include "sink/role_swap.h"

#include "scheme/frames/seal.h"
#include "sink/apply/live_applier.h"
#include "sink/rollback.h"
#include "sink/state/reshaping.h"
#include "support/log.h"

namespace fanlog {
namespace {

TargetState open_target_state(const Node& node, const SinkOptions& options, const std::stop_token& stop,
                              bool is_leaving = false) {
  return {options.open({options.url, options.name, [stop] { return stop.stop_requested(); }, is_leaving}), options.name,
          node.active_topology()->topology.node(options.name).stream()};
}

// A transaction whose end has not come is rolled back with the target state.
void apply_the_rest(Node& node, StreamQueue& queue, const SinkOptions& options, const std::stop_token& stop) {
  Recipient recipient(options.name, [&node] { return node.key(); });
  ApplyMemory memory;
  AuditMemory audit_memory;
  while (true) {
    try {
      TargetState state = open_target_state(node, options, stop);
      if (!state.session.progress()) return;
      if (state.notes.has(Note::Lost)) throw Error("its database has missed changes, and cannot carry the stream on");
      const SinkContext context{state, queue, recipient, options.limits};
      Auditor auditor(context, audit_memory);
      LiveApplier live(context, auditor, memory, options.folder);
      while (live.work()) {
        if (stop.stop_requested()) throw Unavailable("interrupted");
      }
      if (live.awaits_lost_pieces()) throw Error("its queue lacks the pieces of a transaction that has committed");
      return;
    } catch (const Rollback&) {
      // Only a load could get past adopted rows that are in the way, and there is no origin left to serve one.
      for (const auto& [table, trail] : audit_memory.trails) {
        if (!trail.refusal.empty()) throw Error("adopted rows are in the way of a change: {}", trail.refusal);
      }
    }
  }
}

}  // namespace

std::optional<HandoverState> drain(Node& node, const SinkOptions& options, const std::stop_token& stop) {
  const NodeSpec self = node.active_topology()->topology.node(options.name);
  StreamQueue& queue = node.queue(self.stream());
  const std::optional<Frame> newest = queue.newest(kLiveLane);
  // If the queue has frames of the node's own epoch, an interrupted takeover has already applied the earlier ones.
  if (newest && newest->header().epoch < self.promoted_at()) apply_the_rest(node, queue, options, stop);

  TargetState state = open_target_state(node, options, stop, true);
  if (!state.session.progress()) return std::nullopt;
  const std::vector<TableId> written = state.writes.keep_writes_for_good();
  state.commit();
  state.flush();
  for (const TableId table : written) {
    log::error(
        "{} has local writes that the former source never answered. They stand, on top of that source's "
        "changes, and every sink loads the table again",
        state.scheme.view(table)->name.text());
  }
  for (const auto& [table, load] : state.loads.all()) {
    log::error("{} was waiting for a load, and goes on with the rows that it has here",
               state.scheme.view(table)->name.text());
  }
  const Progress& progress = *state.session.progress();
  HandoverState handover_state{state.scheme.catalog().as_change(), state.scheme.document()};
  handover_state.catalog.rewritten = written;
  handover_state.receipts = state.writes.newest_receipts();
  if (newest && newest->header().number + 1 >= progress.position.frame) {
    handover_state.next = header_after(*newest);
    return handover_state;
  }
  // A power cut took frames from the queue that the target has.
  queue.start_over();
  handover_state.next = {.epoch = progress.position.epoch,
                         .number = progress.position.frame,
                         .previous = progress.previous,
                         .commit_time = progress.commit_time,
                         .total_changes = progress.total_changes,
                         .total_bytes = progress.total_bytes};
  return handover_state;
}

void join_in_place(Node& node, const SinkOptions& options, const HandoverState& handover_state,
                   const std::stop_token& stop) {
  TargetState state = open_target_state(node, options, stop);
  if (state.session.progress()) return;
  const FrameHeader& next = handover_state.next;
  state.session.set_progress({.position = {next.epoch, next.number},
                              .previous = next.previous,
                              .source_position = next.source_position,
                              .commit_time = next.commit_time,
                              .total_bytes = next.total_bytes,
                              .total_changes = next.total_changes,
                              .oldest_open = next.oldest_open});
  join_stream(state, {handover_state.catalog, node.active_topology()->document, true, 1}, true);
  state.commit();
  state.flush();
}

}  // namespace fanlog
