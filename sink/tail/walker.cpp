#include "sink/tail/walker.h"

#include "scheme/frames/epoch.h"
#include "support/error.h"

namespace fanlog::tail {
namespace {

// Returns the position after the last early transaction whose first pieces were deleted, if there is one. Printing
// starts there, because that transaction cannot be printed and would leave an unnoticed gap.
std::optional<Position> after_incomplete_transactions(const std::filesystem::path& folder, FrameNumber first) {
  std::optional<Position> start;
  LaneViewer frames(real_file_system(), folder, first);
  while (const std::optional<Frame> frame = frames.next()) {
    const FrameHeader& header = frame->header();
    if (header.part == Part::EarlyCommit && header.first_piece < first) start = {header.epoch, header.number + 1};
    if (header.oldest_open >= first) break;
  }
  return start;
}

}  // namespace

Walker::Walker(std::filesystem::path folder, FrameNumber first, Recipient* sink, std::optional<Position> from,
               Printer& printer)
    : folder_(std::move(folder)),
      first_(first),
      viewer_(real_file_system(), folder_, first),
      sink_(sink),
      from_(from ? from : after_incomplete_transactions(folder_, first)),
      printer_(printer) {}

// Pieces are read again at their commit, so that nothing of an aborted transaction is printed.
bool Walker::step() {
  const std::optional<Frame> frame = viewer_.next();
  if (!frame) return false;
  const FrameHeader& header = frame->header();
  if (from_ && !is_same_stream(from_->epoch, header.epoch)) {
    throw UsageError("{} is a position of another stream; this one's begin with {:x}/.", to_string(*from_),
                     header.epoch);
  }
  const auto pieces = [&](const Visitor& visit) { visit_pieces(header, visit); };
  if (header.part == Part::Whole) {
    read_transactions({header.epoch, header.number}, [&](const Visitor& visit) { visit(*frame); });
  } else if (header.part == Part::Last && header.first_piece >= first_) {
    read_transactions({header.epoch, header.first_piece}, pieces);
  } else if (header.part == Part::EarlyCommit && (!from_ || header.number >= from_->frame)) {
    read_transactions({header.epoch, header.number}, pieces, &header);
  } else if (header.part > Part::EarlyCommit) {
    throw Error("frame {} is of a kind that this program does not know: upgrade it", header.number);
  }
  return true;
}

void Walker::visit_pieces(const FrameHeader& last, const Visitor& visit) const {
  LaneViewer frames(real_file_system(), folder_, last.first_piece);
  for (FrameNumber number = last.first_piece; number <= last.number; ++number) {
    const std::optional<Frame> frame = frames.next();
    if (!frame) throw Error("the node has taken frame {} back; try again", number);
    if (frame->header().part != Part::Whole && frame->header().first_piece == last.first_piece) visit(*frame);
  }
}

bool Walker::is_readable(const Frame& frame, size_t section) const {
  if (sink_ != nullptr) return sink_->reads(frame, section);
  const FrameHeader& header = frame.header();
  const SectionInfo& info = header.sections[section];
  // Without a sink's key, a sealed event is skipped, as it is only an order to some sink. Sealed rows are not skipped,
  // so that opening them fails with an error.
  const bool is_sealed = info.audience < header.wrapped_keys.size() && !header.wrapped_keys[info.audience].empty();
  return frame.has_section(section) && (info.kind == SectionKind::Rows || !is_sealed);
}

// A queue holds a change once for each route. One route with every row makes the others needless.
std::map<TableId, Audience> Walker::choose_readers(const Routes& routes, const std::set<SinkId>& candidates) {
  std::map<TableId, Audience> readers;
  for (const auto& [table, audiences] : routes) {
    if (audiences.size() < 2) continue;
    std::set<SinkId> sinks;
    for (const Audience& audience : audiences) sinks.insert(audience.begin(), audience.end());
    std::erase_if(sinks, [&](SinkId sink) { return !candidates.contains(sink); });
    if (const std::optional<SinkId> best = printer_.best_reader(table, sinks)) readers[table] = {*best};
  }
  return readers;
}

void Walker::read_transactions(Position start, const std::function<void(const Visitor&)>& frames,
                               const FrameHeader* early_commit) {
  const bool is_due = !from_ || start.frame >= from_->frame;
  if (from_ && start.frame == from_->frame) start.commit = from_->commit;
  Routes routes;
  if (is_due && sink_ == nullptr) {
    frames([&](const Frame& frame) {
      for (size_t i = 0; i < frame.header().sections.size(); ++i) {
        const SectionInfo& info = frame.header().sections[i];
        if (info.kind != SectionKind::Rows || !frame.has_section(i)) continue;
        routes[info.table].insert(frame.header().audiences[info.audience]);
      }
    });
  }
  std::set<SinkId> candidates;
  for (const auto& [table, audiences] : routes) {
    if (audiences.size() < 2) continue;
    for (const Audience& audience : audiences) candidates.insert(audience.begin(), audience.end());
  }
  // A frame need not name a sink that it does not cover, so reading as that sink could miss rows.
  if (!candidates.empty()) {
    frames([&](const Frame& frame) { std::erase_if(candidates, [&](SinkId sink) { return !frame.covers({sink}); }); });
  }
  SectionDecoder decoder(sink_);
  std::optional<std::map<TableId, Audience>> readers;
  frames([&](const Frame& frame) {
    const FrameHeader& header = frame.header();
    std::vector<RowSection> sections;
    for (size_t i = 0; i < header.sections.size(); ++i) {
      const SectionInfo& info = header.sections[i];
      if (!is_readable(frame, i)) continue;
      if (info.kind == SectionKind::Control) {
        if (const std::optional<Event> event = decoder.event(frame, i)) {
          printer_.take(*event, is_due && start.commit == 0 ? std::optional(start) : std::nullopt);
          readers.reset();
        }
        continue;
      }
      passed_rows_ |= is_due && !printer_.knows_scheme();
      if (!is_due || !printer_.knows_scheme()) continue;
      if (!readers) readers = choose_readers(routes, candidates);
      if (const auto reader = readers->find(info.table);
          reader != readers->end() && !header.is_for(info, reader->second))
        continue;
      if (std::optional<RowSection> section = decoder.rows(frame, i)) sections.push_back(std::move(*section));
    }
    if (early_commit != nullptr) {
      for (RowSection& section : sections) stamp(section, *early_commit);
    }
    printer_.print(start, sections);
  });
}

}  // namespace fanlog::tail
