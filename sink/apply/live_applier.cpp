#include "sink/apply/live_applier.h"

#include "relay/queue/record.h"
#include "scheme/frames/epoch.h"
#include "sink/apply/live_lane.h"

namespace fanlog {
namespace {

// An open transaction holds locks on the target, so it does not wait long for its next piece.
constexpr std::chrono::seconds kPatienceWithPieces{5};
// Keeps reports coming while a sink runs through frames that hold little for it.
constexpr size_t kMostFramesInBatch = 20'000;

[[noreturn]] void refuse_other_stream() {
  throw OtherHistory("the target was filled from another stream than the one that arrives now");
}

// A load would overwrite what may be the last copy of lost commits. A frame says where only its own epoch began.
void require_winning_branch(const Position& applied, const Fork& fork) {
  if (fork.beats(applied.epoch, applied.frame)) {
    throw OtherHistory(
        "the target followed the losing branch up to position {}, and epoch {:x} forks from it at frame {}, so it may "
        "hold rows that the source lacks. Save those that you need",
        to_string(applied), fork.epoch, fork.first);
  }
  if (applied.epoch < fork.epoch && !is_next_epoch(applied.epoch, fork.epoch)) {
    throw OtherHistory(
        "the stream has forked more than once since position {}, so the target may have followed the losing branch, "
        "and hold rows that the source lacks. Save those that you need",
        to_string(applied));
  }
}

}  // namespace

LiveApplier::LiveApplier(TargetState& target_state, Auditor& auditor, StreamQueue& queue, Recipient& recipient,
                         ApplyMemory& memory, const std::filesystem::path& folder)
    : target_state_(target_state),
      auditor_(auditor),
      queue_(queue),
      recipient_(recipient),
      memory_(memory),
      joining_(!target_state.progress() || target_state.is_lost() || memory.join_from),
      decoder_(&recipient),
      rows_(target_state, memory.search, folder),
      early_(target_state, queue, recipient, memory.early_untried_from),
      gate_(target_state, queue, recipient) {
  if (!joining_) read_ = target_state.progress();
  if (joining_ && !memory_.join_from) {
    // An older full scheme may be an order to overwrite a target that is no longer this one.
    memory_.join_from = queue_.state(kLiveLane).value_or(LaneState()).next;
  }
}

bool LiveApplier::open_reader() {
  const std::optional<LaneState> lane = queue_.state(kLiveLane);
  const std::optional<Frame> newest = queue_.newest(kLiveLane);
  if (!lane || !newest) return false;
  if (!joining_) {
    if (!is_same_stream(newest->header().epoch, read_->position.epoch)) refuse_other_stream();
    if (const FrameNumber needed = target_state_.oldest_needed_frame(); needed < lane->first) {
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
  if (frame && !in_pieces() && gate_.stops(*frame, joining_)) {
    stop_at(*frame);
    return std::nullopt;
  }
  if (!frame || frame->header().number != memory_.wary_of) return frame;
  const std::optional<bool> aborted = was_aborted(queue_, frame->header().number);
  if (!aborted) held_back_.swap(frame);
  in_aborted_pieces_ = aborted.value_or(false);
  return frame;
}

// A feed has already passed on what it has of a transaction.
void LiveApplier::obey(const NodeSpec& sink, uint64_t version) {
  if (gate_.obey(sink, version) && in_pieces() && target_state_.traits().can_take_back_writes) throw Rollback();
}

void LiveApplier::stop_at(const Frame& frame) {
  held_back_ = frame;
  if (joining_ || !gate_.may_split(frame)) return;
  check_continuity(frame);
  gate_.apply_front(frame, rows_);
}

void LiveApplier::check_continuity(const Frame& frame) const {
  if (joining_) return;
  if (frame.header().previous != read_->previous) {
    throw OtherHistory("frame {} does not follow what the target has applied", frame.header().number);
  }
  require_cover(frame);
}

void LiveApplier::require_cover(const Frame& frame) const {
  if (!frame.covers(recipient_.self())) throw Gap("frame {} came without this sink's rows", frame.header().number);
}

void LiveApplier::commit() {
  rows_.flush();
  target_state_.commit();
}

bool LiveApplier::work() {
  passed_marker_ = false;
  batch_time_ = 0;
  size_t frames = 0;
  for (; frames < kMostFramesInBatch && !rows_.is_full(); ++frames) {
    if (early_commit_) {
      read_early_piece();
    } else if (const std::optional<Frame> frame = next_frame()) {
      read_frame(*frame);
    } else {
      break;
    }
  }
  in_pieces() ? rows_.flush() : commit();
  const auto now = std::chrono::steady_clock::now();
  if (frames > 0) last_frame_at_ = now;
  if (in_pieces() && now - last_frame_at_ > kPatienceWithPieces) {
    memory_.wary_of = first_piece_;
    throw Rollback();
  }
  // Side transactions would hold their locks for as long as the sink waits.
  if (gate_.holds()) early_.keep_open_ones({});
  const bool applied_early = !joining_ && !in_pieces() && !gate_.holds() && early_.work();
  return frames > 0 || applied_early;
}

void LiveApplier::begin_pieces(const FrameHeader& header) {
  first_piece_ = header.number;
  if (!in_aborted_pieces_) rows_.begin_transaction({header.epoch, header.number});
}

void LiveApplier::read_early_commit(const Frame& frame) {
  commit();
  const bool is_applied = early_.commit(frame);
  early_.keep_open_ones(frame.header());
  if (is_applied) return;
  begin_pieces(frame.header());
  early_commit_ = frame;
  early_pieces_.emplace(queue_, frame.header().first_piece);
}

void LiveApplier::read_early_piece() {
  const std::optional<Frame> piece = early_pieces_->next(early_commit_->header().number);
  if (!piece) return end_transactions(*std::exchange(early_commit_, {}));
  require_cover(*piece);
  read_sections(*piece);
}

void LiveApplier::read_frame(const Frame& frame) {
  const FrameHeader& header = frame.header();
  check_continuity(frame);
  read_ = Progress::after(frame);
  fork_ = {header.epoch, header.epoch_first};
  if (header.part > Part::EarlyCommit) {
    throw Error("frame {} is of a kind that this program does not know: upgrade it", header.number);
  }
  if (header.part == Part::EarlyCommit && !joining_) return read_early_commit(frame);
  early_.keep_open_ones(header);
  if (header.part == Part::First) {
    // Whatever becomes of this transaction, the earlier ones stand.
    commit();
    begin_pieces(header);
  }
  if (header.part == Part::Abort && first_piece_ && !in_aborted_pieces_) {
    memory_.wary_of = first_piece_;
    throw Rollback();
  }
  if (!in_aborted_pieces_ && header.part != Part::Early) read_sections(frame);
  if (!header.is_continued()) end_transactions(frame);
}

void LiveApplier::read_sections(const Frame& frame) {
  const FrameHeader& header = frame.header();
  std::vector<RowSection> sections;
  for (size_t i = 0; i < header.sections.size(); ++i) {
    if (!recipient_.reads(frame, i)) continue;
    if (header.sections[i].kind != SectionKind::Rows) {
      if (const std::optional<Event> event = decoder_.event(frame, i)) read_event(*event);
    } else if (!joining_ && !target_state_.loads().contains(header.sections[i].table)) {
      if (std::optional<RowSection> section = decoder_.rows(frame, i)) sections.push_back(std::move(*section));
    }
  }
  if (sections.empty()) return;
  if (early_commit_) {
    for (RowSection& section : sections) stamp(section, early_commit_->header());
  }
  if (batch_time_ == 0 && !sections[0].transactions.empty()) batch_time_ = sections[0].transactions[0].commit.time;
  rows_.add(header, std::move(sections));
}

void LiveApplier::join(const FullScheme& full_scheme) {
  if (!joining_ && !full_scheme.is_reload) return;
  const std::optional<Progress>& progress = target_state_.progress();
  if (!full_scheme.is_reload && progress) {
    if (!is_same_stream(progress->position.epoch, fork_.epoch)) refuse_other_stream();
    require_winning_branch(progress->position, fork_);
  }
  target_state_.join(full_scheme);
  gate_.note_join();
  if (full_scheme.adoption != 0) auditor_.take(AuditOrder{.id = full_scheme.adoption, .repair = true}, 0);
  joining_ = false;
}

// Their snapshots may be another database's.
void LiveApplier::restart_loads() {
  std::vector<TableId> tables;
  for (const auto& entry : target_state_.loads()) tables.push_back(entry.first);
  if (!tables.empty()) target_state_.reload(tables);
}

void LiveApplier::read_event(const Event& event) {
  // Without a first piece, a joining sink has begun to read in the middle of a transaction.
  if (!first_piece_ || (joining_ && !std::holds_alternative<FullScheme>(event))) return;
  rows_.flush();
  had_event_ = true;
  if (const auto* full_scheme = std::get_if<FullScheme>(&event)) {
    join(*full_scheme);
  } else if (const auto* scheme = std::get_if<SchemeChange>(&event)) {
    if (!scheme->change.empty()) target_state_.change_scheme(scheme->change);
  } else if (std::holds_alternative<EpochStart>(event)) {
    restart_loads();
  } else if (const auto* activation = std::get_if<Activation>(&event)) {
    target_state_.activate(activation->document);
  } else if (const auto* reload = std::get_if<TableReload>(&event)) {
    target_state_.reload(reload->tables);
  } else if (const auto* sequences = std::get_if<SequenceValues>(&event)) {
    target_state_.target().set_sequences(sequences->values);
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
  target_state_.set_progress(*read_);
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
