#include "sink/live_applier.h"

#include "sink/live_lane.h"
#include "support/log.h"

namespace fanlog {
namespace {

// An open transaction holds locks on the target, so it does not wait long for its next piece.
constexpr std::chrono::seconds kPatienceWithPieces{5};
// Keeps reports coming while a sink runs through frames that hold little for it.
constexpr size_t kMostFramesInBatch = 20'000;

}  // namespace

LiveApplier::LiveApplier(Replica& replica, StreamQueue& queue, std::string sink, ApplyMemory& memory)
    : replica_(replica),
      queue_(queue),
      sink_(std::move(sink)),
      self_{sink_id(sink_)},
      memory_(memory),
      joining_(!replica.progress() || memory.join_from) {
  if (!joining_) read_ = replica.progress();
  if (joining_ && !memory_.join_from) {
    // An older restatement may be an order to overwrite a target that is no longer this one.
    memory_.join_from = queue_.state(kLiveLane).value_or(LaneState()).next;
  }
}

bool LiveApplier::open_reader() {
  const std::optional<LaneState> lane = queue_.state(kLiveLane);
  if (!lane) return false;
  const FrameNumber start = joining_ ? std::max(*memory_.join_from, lane->first) : read_->position.frame;
  if (!joining_) {
    if (queue_.newest(kLiveLane).value().header().epoch != read_->position.epoch) {
      throw Gap(sink_, "the target was filled from another stream than the one that arrives now");
    }
    if (const FrameNumber needed = replica_.oldest_needed_frame(); needed < lane->first) {
      throw Gap(sink_, fmt::format("the target needs the stream from frame {}, and the queue begins at frame {}",
                                   needed, lane->first));
    }
  }
  reader_ = queue_.read(kLiveLane, start);
  return true;
}

std::optional<Frame> LiveApplier::next_frame() {
  if (!reader_ && !open_reader()) return std::nullopt;
  std::optional<Frame> frame = held_back_ ? std::exchange(held_back_, {}) : reader_->next();
  if (!frame || frame->header().number != memory_.wary_of) return frame;
  const std::optional<bool> aborted = was_aborted(queue_, frame->header().number);
  if (!aborted) held_back_.swap(frame);
  skipping_pieces_ = aborted.value_or(false);
  return frame;
}

void LiveApplier::check_continuity(const Frame& frame) const {
  if (joining_) return;
  if (frame.header().previous != read_->previous) {
    throw Gap(sink_, fmt::format("frame {} does not follow what the target has applied", frame.header().number));
  }
  if (!frame.covers(self_)) {
    throw Gap(sink_, fmt::format("frame {} came without this sink's rows", frame.header().number));
  }
}

bool LiveApplier::work() {
  passed_marker_ = false;
  batch_time_ = 0;
  size_t frames = 0;
  for (; frames < kMostFramesInBatch && !batch_.is_full(); ++frames) {
    const std::optional<Frame> frame = next_frame();
    if (!frame) break;
    read_frame(*frame);
  }
  apply_batch();
  const auto now = std::chrono::steady_clock::now();
  if (frames > 0) last_frame_at_ = now;
  if (!in_pieces()) {
    replica_.commit();
  } else if (now - last_frame_at_ > kPatienceWithPieces) {
    memory_.wary_of = first_piece_;
    throw Rollback();
  }
  return frames > 0;
}

void LiveApplier::read_frame(const Frame& frame) {
  const FrameHeader& header = frame.header();
  check_continuity(frame);
  read_ = Progress::after(frame);
  if (header.part == Part::First) {
    // Whatever becomes of this transaction, the earlier ones stand.
    apply_batch();
    replica_.commit();
    first_piece_ = header.number;
  }
  if (header.part == Part::Abort && first_piece_ && !skipping_pieces_) {
    memory_.wary_of = first_piece_;
    throw Rollback();
  }
  for (size_t i = 0; !skipping_pieces_ && i < header.sections.size(); ++i) {
    const SectionInfo& section = header.sections[i];
    if (!frame.has_section(i) || !header.is_for(section, self_)) continue;
    if (section.kind == SectionKind::Rows) {
      if (!joining_ && !replica_.loads().contains(section.table)) read_rows(frame, i);
    } else if (const std::optional<Event> event = decoder_.event(frame, i)) {
      read_event(*event);
    }
  }
  if (header.part != Part::First && header.part != Part::Middle) end_transactions(frame);
}

void LiveApplier::read_rows(const Frame& frame, size_t index) {
  std::optional<RowSection> section = decoder_.rows(frame, index);
  if (!section || section->changes.empty()) return;
  require_fit(*section, replica_.view(section->table));
  if (batch_time_ == 0) batch_time_ = section->transactions.front().commit.time;
  batch_.add(std::move(*section));
}

void LiveApplier::read_event(const Event& event) {
  const auto* restatement = std::get_if<Restatement>(&event);
  if (joining_ && restatement == nullptr) return;
  apply_batch();
  had_event_ = true;
  if (restatement != nullptr) {
    if (joining_ || restatement->is_reload) replica_.join(*restatement);
    joining_ = false;
  } else if (const auto* scheme = std::get_if<SchemeChange>(&event)) {
    if (!scheme->change.empty()) replica_.change_scheme(scheme->change);
  } else if (const auto* activation = std::get_if<Activation>(&event)) {
    replica_.activate(activation->document);
  } else if (const auto* reload = std::get_if<TableReload>(&event)) {
    replica_.reload(reload->tables);
  } else if (const auto* sequences = std::get_if<SequenceValues>(&event)) {
    replica_.target().set_sequences(sequences->values);
  }
}

void LiveApplier::end_transactions(const Frame& frame) {
  first_piece_.reset();
  skipping_pieces_ = false;
  passed_marker_ |= frame.header().part == Part::Whole && frame.header().sections.empty();
  if (joining_) {
    memory_.join_from = read_->position.frame;
    return;
  }
  replica_.set_progress(*read_);
  // What DDL made, such as an enum's label, may be usable only after a commit.
  if (!std::exchange(had_event_, false)) return;
  apply_batch();
  replica_.commit();
  memory_.join_from.reset();
}

void LiveApplier::apply_batch() {
  for (const auto& [table, drift] : batch_.apply(replica_)) {
    log::warning(
        "{0} had been changed on the target, and the source wins: {1} inserts met a row, {2} updates and {3} "
        "deletes found none, and {4} rows could not be restored. `fanlog reload {5} --table {0}` mends it",
        replica_.view(table)->table().name.text(), drift.inserts_over_a_row, drift.updates_of_no_row,
        drift.deletes_of_no_row, drift.rows_not_restored, sink_);
  }
}

bool LiveApplier::has_backlog() const {
  const std::optional<LaneState> lane = queue_.state(kLiveLane);
  return in_pieces() || (lane && read_ && lane->next > read_->position.frame);
}

}  // namespace fanlog
