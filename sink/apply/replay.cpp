#include "sink/apply/replay.h"

#include <utility>

#include "support/error.h"

namespace fanlog {
namespace {

[[noreturn]] void throw_refetching() {
  throw Unavailable("the queue is fetching frames again that the sink has already passed");
}

Frame require_next(LaneReader& reader) {
  std::optional<Frame> frame = reader.next();
  if (!frame) throw_refetching();
  return *frame;
}

}  // namespace

FrameNumber end_of_whole_transactions(const StreamQueue& queue) {
  const std::optional<Frame> newest = queue.newest(kLiveLane);
  if (!newest) return 0;
  return newest->header().is_continued() ? newest->header().first_piece : newest->header().number + 1;
}

std::optional<bool> was_aborted(StreamQueue& queue, FrameNumber first) {
  if (end_of_whole_transactions(queue) <= first) return std::nullopt;
  const std::unique_ptr<LaneReader> reader = queue.read(kLiveLane, first);
  Part part = Part::First;
  while (part != Part::Last && part != Part::Abort) part = require_next(*reader).header().part;
  return part == Part::Abort;
}

bool is_plain_and_small(StreamQueue& queue, FrameNumber first, size_t most_bytes) {
  if (end_of_whole_transactions(queue) <= first) return false;
  const std::unique_ptr<LaneReader> reader = queue.read(kLiveLane, first);
  size_t bytes = 0;
  while (const std::optional<Frame> piece = reader->next()) {
    for (const SectionInfo& section : piece->header().sections) {
      bytes += section.raw_size;
      if (section.kind != SectionKind::Rows || bytes > most_bytes) return false;
    }
    if (!piece->header().is_continued()) return piece->header().part == Part::Last;
  }
  return false;
}

std::vector<RowSection> Replay::read(const std::function<bool(TableId)>& wanted) {
  if (early_commit_) return read_early_piece(wanted);
  const Frame frame = require_next(*reader_);
  const FrameHeader& header = frame.header();
  if (header.part == Part::EarlyCommit) {
    early_commit_ = frame;
    early_pieces_.emplace(queue_, header.first_piece);
    in_transaction_ = true;
    return {};
  }
  if (header.part == Part::First) {
    const std::optional<bool> aborted = was_aborted(queue_, header.number);
    if (!aborted) throw_refetching();
    aborted_ = *aborted;
  }
  std::vector<RowSection> sections;
  if (!aborted_ && header.part != Part::Early) sections = rows_of(frame, wanted);
  pass(header);
  return sections;
}

std::vector<RowSection> Replay::read_early_piece(const std::function<bool(TableId)>& wanted) {
  std::vector<RowSection> sections;
  if (const std::optional<Frame> piece = early_pieces_->next(next_)) {
    sections = rows_of(*piece, wanted);
    for (RowSection& section : sections) stamp(section, early_commit_->header());
  } else {
    pass(std::exchange(early_commit_, {})->header());
  }
  return sections;
}

std::vector<RowSection> Replay::rows_of(const Frame& frame, const std::function<bool(TableId)>& wanted) {
  const FrameHeader& header = frame.header();
  if (!frame.covers(recipient_.self())) throw Error("frame {} lacks this sink's rows", header.number);
  std::vector<RowSection> sections;
  for (size_t i = 0; i < header.sections.size(); ++i) {
    const SectionInfo& info = header.sections[i];
    if (info.kind != SectionKind::Rows || !recipient_.reads(frame, i) || !wanted(info.table)) continue;
    if (std::optional<RowSection> section = decoder_.rows(frame, i)) sections.push_back(std::move(*section));
  }
  return sections;
}

void Replay::pass(const FrameHeader& header) {
  in_transaction_ = header.is_continued();
  aborted_ &= in_transaction_;
  oldest_open_ = header.oldest_open;
  ++next_;
}

}  // namespace fanlog
