#include "sink/live_applier.h"

#include "relay/queue/record.h"
#include "sink/live_lane.h"

namespace fanlog {
namespace {

// An open transaction holds locks on the target, so it does not wait long for its next piece.
constexpr std::chrono::seconds kPatienceWithPieces{5};
// Keeps reports coming while a sink runs through frames that hold little for it.
constexpr size_t kMostFramesInBatch = 20'000;

[[noreturn]] void refuse_other_stream() {
  throw OtherHistory("the target was filled from another stream than the one that arrives now");
}

}  // namespace

LiveApplier::LiveApplier(Replica& replica, Auditor& auditor, StreamQueue& queue, Recipient& recipient,
                         ApplyMemory& memory, const std::filesystem::path& folder)
    : replica_(replica),
      auditor_(auditor),
      queue_(queue),
      recipient_(recipient),
      memory_(memory),
      joining_(!replica.progress() || replica.is_lost() || memory.join_from),
      decoder_(&recipient),
      rows_(replica, memory.search, folder) {
  if (!joining_) read_ = replica.progress();
  if (joining_ && !memory_.join_from) {
    // An older restatement may be an order to overwrite a target that is no longer this one.
    memory_.join_from = queue_.state(kLiveLane).value_or(LaneState()).next;
  }
}

bool LiveApplier::open_reader() {
  const std::optional<LaneState> lane = queue_.state(kLiveLane);
  const std::optional<Frame> newest = queue_.newest(kLiveLane);
  if (!lane || !newest) return false;
  if (!joining_) {
    if (newest->header().epoch != read_->position.epoch) refuse_other_stream();
    if (const FrameNumber needed = replica_.oldest_needed_frame(); needed < lane->first) {
      throw FrameLost(
          "the target needs frame {}, and the queue begins at frame {}: the target was restored from a "
          "backup, or files of the queue were deleted",
          needed, lane->first);
    }
  }
  reader_ = queue_.read(kLiveLane, joining_ ? std::max(*memory_.join_from, lane->first) : read_->position.frame);
  return true;
}

std::optional<Frame> LiveApplier::next_frame() {
  if (!reader_ && !open_reader()) return std::nullopt;
  std::optional<Frame> frame = held_back_ ? std::exchange(held_back_, {}) : reader_->next();
  if (!frame || frame->header().number != memory_.wary_of) return frame;
  const std::optional<bool> aborted = was_aborted(queue_, frame->header().number);
  if (!aborted) held_back_.swap(frame);
  in_aborted_pieces_ = aborted.value_or(false);
  return frame;
}

void LiveApplier::check_continuity(const Frame& frame) const {
  if (joining_) return;
  if (frame.header().previous != read_->previous) {
    throw OtherHistory("frame {} does not follow what the target has applied", frame.header().number);
  }
  if (!frame.covers(recipient_.self())) throw Gap("frame {} came without this sink's rows", frame.header().number);
}

void LiveApplier::commit() {
  rows_.flush();
  replica_.commit();
}

bool LiveApplier::work() {
  passed_marker_ = false;
  batch_time_ = 0;
  size_t frames = 0;
  for (; frames < kMostFramesInBatch && !rows_.is_full(); ++frames) {
    const std::optional<Frame> frame = next_frame();
    if (!frame) break;
    read_frame(*frame);
  }
  in_pieces() ? rows_.flush() : commit();
  const auto now = std::chrono::steady_clock::now();
  if (frames > 0) last_frame_at_ = now;
  if (in_pieces() && now - last_frame_at_ > kPatienceWithPieces) {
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
    commit();
    first_piece_ = header.number;
    if (!in_aborted_pieces_) rows_.begin_transaction({header.epoch, header.number});
  }
  if (header.part == Part::Abort && first_piece_ && !in_aborted_pieces_) {
    memory_.wary_of = first_piece_;
    throw Rollback();
  }
  if (!in_aborted_pieces_) read_sections(frame);
  if (header.part != Part::First && header.part != Part::Middle) end_transactions(frame);
}

void LiveApplier::read_sections(const Frame& frame) {
  const FrameHeader& header = frame.header();
  std::vector<RowSection> sections;
  for (size_t i = 0; i < header.sections.size(); ++i) {
    if (!recipient_.reads(frame, i)) continue;
    if (header.sections[i].kind != SectionKind::Rows) {
      if (const std::optional<Event> event = decoder_.event(frame, i)) read_event(*event);
    } else if (!joining_ && !replica_.loads().contains(header.sections[i].table)) {
      if (std::optional<RowSection> section = decoder_.rows(frame, i)) sections.push_back(std::move(*section));
    }
  }
  if (sections.empty()) return;
  if (batch_time_ == 0 && !sections[0].transactions.empty()) batch_time_ = sections[0].transactions[0].commit.time;
  rows_.add(header, std::move(sections));
}

void LiveApplier::join(const Restatement& restatement) {
  if (!joining_ && !restatement.is_reload) return;
  const std::optional<Progress>& progress = replica_.progress();
  if (!restatement.is_reload && progress && progress->position.epoch != read_->position.epoch) refuse_other_stream();
  replica_.join(restatement);
  if (restatement.adoption != 0) auditor_.take(AuditOrder{.id = restatement.adoption, .repair = true}, 0);
  joining_ = false;
}

void LiveApplier::read_event(const Event& event) {
  // Without a first piece, a joining sink has begun to read in the middle of a transaction.
  if (!first_piece_ || (joining_ && !std::holds_alternative<Restatement>(event))) return;
  rows_.flush();
  had_event_ = true;
  if (const auto* restatement = std::get_if<Restatement>(&event)) {
    join(*restatement);
  } else if (const auto* scheme = std::get_if<SchemeChange>(&event)) {
    if (!scheme->change.empty()) replica_.change_scheme(scheme->change);
  } else if (const auto* activation = std::get_if<Activation>(&event)) {
    replica_.activate(activation->document);
  } else if (const auto* reload = std::get_if<TableReload>(&event)) {
    replica_.reload(reload->tables);
  } else if (const auto* sequences = std::get_if<SequenceValues>(&event)) {
    replica_.target().set_sequences(sequences->values);
  } else if (const auto* order = std::get_if<AuditOrder>(&event)) {
    auditor_.take(*order, *first_piece_);
  } else if (const auto* point = std::get_if<AuditPoint>(&event)) {
    auditor_.take(*point, *first_piece_);
  } else if (const auto* result = std::get_if<AuditResult>(&event)) {
    auditor_.take(*result, *first_piece_);
  }
}

void LiveApplier::end_transactions(const Frame& frame) {
  rows_.end_transaction();
  first_piece_.reset();
  in_aborted_pieces_ = false;
  passed_marker_ |= frame.header().part == Part::Whole && frame.header().sections.empty();
  if (joining_) {
    memory_.join_from = read_->position.frame;
    return;
  }
  replica_.set_progress(*read_);
  // What DDL made, such as an enum's label, may be usable only after a commit.
  if (!std::exchange(had_event_, false) && !rows_.is_searching(frame.header().number)) return;
  commit();
  memory_.join_from.reset();
}

bool LiveApplier::has_backlog() const {
  const std::optional<LaneState> lane = queue_.state(kLiveLane);
  return in_pieces() || (lane && read_ && lane->next > read_->position.frame);
}

}  // namespace fanlog
