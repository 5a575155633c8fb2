#include "sink/apply/orders.h"

#include <algorithm>

#include "relay/queue/notice_lane.h"
#include "sink/apply/replay.h"
#include "support/error.h"

namespace fanlog {
namespace {

std::optional<Event> event_of(const Frame& frame, Recipient& recipient, SectionDecoder& decoder) {
  const std::vector<SectionInfo>& sections = frame.header().sections;
  const bool has_event = sections.size() == 1 && sections[0].kind == SectionKind::Control && recipient.reads(frame, 0);
  return has_event ? decoder.event(frame, 0) : std::nullopt;
}

void note_order(const Event& event, FrameNumber first, Orders& orders) {
  if (const auto* full_scheme = std::get_if<FullScheme>(&event)) {
    if (full_scheme->is_reload) orders = {.rejoin = first};
  } else if (const auto* reload = std::get_if<TableReload>(&event)) {
    orders.reloads.insert(orders.reloads.end(), reload->tables.begin(), reload->tables.end());
  } else if (const auto* skip = std::get_if<SkipOrder>(&event)) {
    orders.skips.push_back(skip->position);
  }
}

}  // namespace

Orders find_orders(StreamQueue& queue, Recipient& recipient, FrameNumber& cursor) {
  Orders orders;
  const std::optional<LaneState> lane = queue.state(kLiveLane);
  if (!lane) return orders;
  cursor = std::max(cursor, lane->first);
  const FrameNumber end = end_of_whole_transactions(queue);
  std::unique_ptr<LaneReader> reader = queue.read(kLiveLane, cursor);
  SectionDecoder decoder(&recipient);
  std::optional<Event> event;
  for (FrameNumber first = cursor; cursor < end; ++cursor) {
    try {
      const std::optional<Frame> frame = reader->next();
      if (!frame) throw Error("frame {} has left the queue", cursor);
      const FrameHeader& header = frame->header();
      if (header.part == Part::First) first = header.number;
      if (header.part == Part::Last && event) note_order(*event, first, orders);
      event = event_of(*frame, recipient, decoder);
    } catch (const Error&) {
      // An unreadable frame is skipped. It may be what halted the sink, and the order that ends the halt lies beyond
      // it.
      event.reset();
      reader = queue.read(kLiveLane, cursor + 1);
    }
  }
  return orders;
}

Orders find_notices(StreamQueue& queue, Recipient& recipient, std::set<LaneId>& searched) {
  Orders orders;
  const std::vector<LaneId> lanes = queue.side_lanes();
  std::erase_if(searched, [&](LaneId lane) { return !std::binary_search(lanes.begin(), lanes.end(), lane); });
  for (const LaneId lane : lanes) {
    if (!may_be_notice(lane) || !searched.insert(lane).second) continue;
    try {
      const std::optional<Frame> frame = queue.read(lane, 0)->next();
      SectionDecoder decoder(&recipient);
      const std::optional<Event> event = frame ? event_of(*frame, recipient, decoder) : std::nullopt;
      if (event) note_order(*event, 0, orders);
    } catch (const Error&) {
      // The lane is damaged, or is a load's whose first frames are gone. The operator can give an order again.
    }
  }
  return orders;
}

}  // namespace fanlog
