#include "sink/live_lane.h"

namespace fanlog {

std::optional<bool> was_aborted(StreamQueue& queue, FrameNumber first) {
  if (queue.newest(kLiveLane).value().header().oldest_open <= first) return std::nullopt;
  const std::unique_ptr<LaneReader> reader = queue.read(kLiveLane, first);
  Part part = Part::First;
  while (part != Part::Last && part != Part::Abort) part = reader->next().value().header().part;
  return part == Part::Abort;
}

ReloadOrders find_reload_orders(StreamQueue& queue, SinkId sink, FrameNumber& cursor) {
  ReloadOrders orders;
  const std::optional<LaneState> lane = queue.state(kLiveLane);
  if (!lane) return orders;
  cursor = std::max(cursor, lane->first);
  const FrameNumber end = queue.newest(kLiveLane).value().header().oldest_open;
  const std::unique_ptr<LaneReader> reader = queue.read(kLiveLane, cursor);
  SectionDecoder decoder;
  std::optional<Event> event;
  for (FrameNumber first = cursor; cursor < end; ++cursor) {
    const Frame frame = reader->next().value();
    const FrameHeader& header = frame.header();
    if (header.part == Part::First) first = header.number;
    if (header.part == Part::Last && event) {
      const auto* restatement = std::get_if<Restatement>(&*event);
      if (restatement != nullptr && restatement->is_reload) orders = {.whole = first};
      if (const auto* reload = std::get_if<TableReload>(&*event)) {
        orders.tables.insert(orders.tables.end(), reload->tables.begin(), reload->tables.end());
      }
    }
    const bool has_event = header.sections.size() == 1 && header.sections[0].kind == SectionKind::Control &&
                           frame.has_section(0) && header.is_for(header.sections[0], {sink});
    event = has_event ? decoder.event(frame, 0) : std::nullopt;
  }
  return orders;
}

}  // namespace fanlog
