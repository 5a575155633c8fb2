#include "origin/swap/promotion.h"

#include "origin/notes.h"
#include "origin/stream/live_writer.h"
#include "origin/writes/ledger.h"
#include "scheme/frames/epoch.h"
#include "support/log.h"

namespace fanlog {
namespace {

PromotionSession& promotion_of(CaptureSession& session) {
  PromotionSession* promotion = session.promotion();
  if (promotion == nullptr) throw Error("this kind of database cannot take a stream over");
  return *promotion;
}

}  // namespace

bool take_over(const OriginContext& origin, LiveWriter& live, CaptureSession& session, EpochStart start,
               const SinkPast& past, const std::stop_token& stop, const std::function<SourcePosition()>& set_up) {
  const std::shared_ptr<const ActiveTopology> active = origin.node.active_topology();
  const NodeSpec& self = active->topology.node(origin.name);
  if (self.predecessors.empty()) return false;
  std::optional<HandoverState> handover = past.drain(stop);
  if (!handover) {
    past.forget();
    return false;
  }

  StreamScheme scheme{.is_catalog_stale = false};
  scheme.apply(Activation{handover->document});
  // The target may have only an excerpt. The other nodes are filled in, or the timeline would show them as added.
  scheme.topology.nodes.insert(active->topology.nodes.begin(), active->topology.nodes.end());
  scheme.catalog.apply(handover->catalog);
  PromotionSession& database = promotion_of(session);
  database.prepare(scheme.catalog, self.predecessors.front().forced);
  handover->next.source_position = set_up();
  Succession succession = database.succeed(scheme.catalog, promotions_before(self.promoted_at()));
  // A writable copy may have rows of its own, which the stream has not.
  std::vector<TableId>& rewritten = succession.catalog.rewritten;
  for (const TableId table : handover->catalog.rewritten) {
    if (std::find(rewritten.begin(), rewritten.end(), table) == rewritten.end()) rewritten.push_back(table);
  }
  const SchemeChange change{.change = scheme.catalog.refine(std::move(succession.catalog))};
  start.source_ids = std::move(succession.source_ids);

  const OriginNotes notes(origin.folder);
  notes.forget_gaps();
  notes.set_last_frame(std::nullopt);
  notes.set_closed(false);
  notes.set_opening(true);
  notes.set_ledger_heads(encode_heads(handover->receipts));
  live.fork(std::move(scheme), handover->next, self.promoted_at(), std::move(start),
            {Activation{active->document}, change}, handover->next.source_position);
  log::info("took the stream {} over from {} at frame {}, in epoch {:x}", origin.stream, self.predecessors.front().name,
            handover->next.number, self.promoted_at());
  return true;
}

void finish_takeover(const OriginContext& origin, CaptureSession& session, const SinkPast& past) {
  const OriginNotes notes(origin.folder);
  if (!notes.is_opening()) return;
  // The sink's position is removed before writes begin. If it stayed, an origin that lost its folder would take over
  // from it again, and miss those writes.
  past.forget();
  promotion_of(session).open_to_writes();
  log::info("the source takes writes");
  notes.set_opening(false);
}

}  // namespace fanlog
