#include "sink/apply/orders.h"

#include <algorithm>

#include "sink/apply/replay.h"
#include "support/error.h"

namespace fanlog {
namespace {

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
      const bool has_event =
          header.sections.size() == 1 && header.sections[0].kind == SectionKind::Control && recipient.reads(*frame, 0);
      event = has_event ? decoder.event(*frame, 0) : std::nullopt;
    } catch (const Error&) {
      // An unreadable frame is skipped. It may be what halted the sink, and the order that ends the halt lies beyond
      // it.
      event.reset();
      reader = queue.read(kLiveLane, cursor + 1);
    }
  }
  return orders;
}

}  // namespace fanlog
