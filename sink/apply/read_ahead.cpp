#include "sink/apply/read_ahead.h"

#include <utility>

#include "support/error.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

constexpr std::chrono::milliseconds kPauseForFrames{10};

// At the commit of an early transaction the sink may empty its queue, and what was read beyond that would be stale.
bool ends_reading_ahead(const Frame& frame) { return frame.header().part >= Part::EarlyCommit; }

}  // namespace

void ReadAhead::start(size_t most_bytes) {
  if (thread_ || failure_ || (!ahead_.empty() && ends_reading_ahead(ahead_.back().frame))) return;
  thread_.emplace([this, most_bytes](const std::stop_token& stop) {
    try {
      work(stop, most_bytes);
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
  });
}

void ReadAhead::work(const std::stop_token& stop, size_t most_bytes) {
  while (bytes_ < most_bytes && !stop.stop_requested()) {
    std::optional<Frame> frame = reader_->next();
    if (!frame) {
      rest(stop, kPauseForFrames);
      continue;
    }
    Decoded& decoded = ahead_.emplace_back(Decoded{.frame = std::move(*frame)});
    const bool is_usual = decode(decoded) && !ends_reading_ahead(decoded.frame);
    bytes_ += decoded.bytes;
    if (!is_usual) return;
  }
}

// Returns false if it has left rows alone. The applier then decodes those itself, and meets any error in its place.
bool ReadAhead::decode(Decoded& decoded) try {
  const Frame& frame = decoded.frame;
  decoded.bytes = frame.bytes().size();
  if (frame.header().part == Part::Early) return true;
  for (size_t i = 0; i < frame.header().sections.size(); ++i) {
    std::optional<RowSection> rows;
    if (recipient_.reads(frame, i) && frame.header().sections[i].kind == SectionKind::Rows) {
      rows = SectionDecoder(&recipient_).rows(frame, i);
      if (!rows) return false;
      decoded.bytes += rows->bytes->size() + rows->changes.size() * sizeof(Change) +
                       rows->transactions.size() * sizeof(RowSection::Transaction);
    }
    decoded.rows.push_back(std::move(rows));
  }
  return true;
} catch (const Error&) {
  return false;
}

std::optional<Frame> ReadAhead::next() {
  thread_.reset();
  present_.reset();
  if (ahead_.empty()) {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return reader_->next();
  }
  present_ = std::move(ahead_.front());
  ahead_.pop_front();
  bytes_ -= present_->bytes;
  return present_->frame;
}

std::optional<RowSection> ReadAhead::take_rows(const Frame& frame, size_t index) {
  if (!present_ || present_->frame.header().number != frame.header().number || index >= present_->rows.size()) {
    return std::nullopt;
  }
  return std::exchange(present_->rows[index], std::nullopt);
}

}  // namespace fanlog
