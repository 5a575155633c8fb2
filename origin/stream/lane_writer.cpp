#include "origin/stream/lane_writer.h"

#include <algorithm>

#include "origin/stream/stream_scheme.h"
#include "scheme/handover_state.h"
#include "support/error.h"

namespace fanlog {
namespace {

// Upper bounds of what a section and a change add to a frame, beside the rows.
constexpr size_t kSectionOverhead = 160;
size_t overhead_of(const Route& route) { return kSectionOverhead + 5 * (route.audience.size() + route.columns.size()); }
constexpr size_t kChangeOverhead = 12;

}  // namespace

LaneWriter::LaneWriter(FrameHeader first, Output output)
    : output_(std::move(output)), next_(std::move(first)), position_(next_.source_position) {
  FANLOG_ASSERT(output_.limits.frame_bytes > 0 && output_.limits.frame_bytes * 4 <= kMaxFrameBytes);
  if (next_.is_continued()) {
    write_frame(Part::Abort, {});
  } else if (!next_.open_early.empty()) {
    write_frame(Part::Whole, {});
  }
}

LaneWriter::LaneWriter(const Frame& newest, Output output) : LaneWriter(header_after(newest), std::move(output)) {}

void LaneWriter::begin(Commit commit) {
  FANLOG_ASSERT(!open_);
  open_ = std::move(commit);
}

void LaneWriter::put(const Route& route, const Change& change) {
  const size_t size = change.before.size() + change.after.size();
  if (!piecewise_) {
    held_bytes_ += size + kChangeOverhead + (held_.empty() || held_.back().route != &route ? overhead_of(route) : 0);
    if (held_bytes_ < output_.limits.frame_bytes) {
      held_.push_back({&route, change.operation, change.before.size(), change.after.size()});
      held_rows_.append(change.before).append(change.after);
      return;
    }
    go_piecewise();
  }
  if (size >= output_.limits.frame_bytes)
    return put_scattered(route, {change.operation, {change.before}, {change.after}});
  add_to_frame(route, change);
  if (frame_bytes_ >= output_.limits.frame_bytes) write_sections(next_piece());
}

void LaneWriter::put_scattered(const Route& route, const ScatteredChange& change) {
  if (!piecewise_) go_piecewise();
  RowSectionWriter writer(route.columns);
  writer.add_head(*open_, 0, change.operation);
  std::string head = writer.take();
  put_varint(head, total_size(change.before));
  std::string size_of_after;
  put_varint(size_of_after, total_size(change.after));

  std::vector<std::string_view> contents{std::string_view(head).substr(sizeof(Cut))};
  contents.insert(contents.end(), change.before.begin(), change.before.end());
  contents.emplace_back(size_of_after);
  contents.insert(contents.end(), change.after.begin(), change.after.end());
  ++next_.total_changes;
  write_alone({SectionKind::Rows, route.table, route.audience}, contents);
}

void LaneWriter::put_binary(TableId table, const Audience& audience, const BinaryRows& rows) {
  if (!piecewise_) go_piecewise();
  next_.total_changes += rows.count;
  write_alone({SectionKind::BinaryRows, table, audience}, {binary_section_head(rows), rows.bytes});
}

void LaneWriter::put_event(const Event& event, const Audience& audience) {
  FANLOG_ASSERT(!in_early_);
  if (!std::holds_alternative<SequenceValues>(event) && !std::holds_alternative<Receipts>(event)) early_.clear();
  if (!piecewise_) go_piecewise();
  if (!sections_.empty()) write_sections(next_piece());
  if (StreamScheme::is_changed_by(event)) next_.scheme_frame = next_.number;
  write_alone({SectionKind::Control, 0, audience}, {encode_event(event)});
}

void LaneWriter::put_own_steps(const std::map<SinkId, LoadStep>& steps) {
  if (!piecewise_) go_piecewise();
  if (!sections_.empty()) write_sections(next_piece());
  std::vector<SectionDraft> drafts;
  size_t bytes = 0;
  for (const auto& [sink, step] : steps) {
    drafts.push_back({SectionKind::Control, 0, {sink}, static_cast<char>(Cut::Whole) + encode_event(step)});
    bytes += drafts.back().bytes.size() + kSectionOverhead;
    if (bytes < output_.limits.frame_bytes && sink != steps.rbegin()->first) continue;
    write_frame(next_piece(), std::exchange(drafts, {}));
    bytes = 0;
  }
}

void LaneWriter::commit(const SourcePosition& end) {
  position_ = end;
  next_.commit_time = std::max(next_.commit_time, open_->time);
  if (piecewise_) {
    write_sections(first_piece_ ? Part::Last : Part::Whole);
  } else if (!held_.empty()) {
    open_->index = commits_++;
    release_held();
    if (frame_bytes_ >= output_.limits.frame_bytes) write_sections(Part::Whole);
  }
  abort();
}

void LaneWriter::abort() {
  if (piecewise_) {
    sections_.clear();
    changes_ = 0;
    if (first_piece_) write_sections(Part::Abort);
    section_of_.clear();
    frame_bytes_ = 0;
  }
  held_.clear();
  held_rows_.clear();
  held_bytes_ = 0;
  if (std::exchange(in_early_, false)) early_.erase(open_->transaction);
  piecewise_ = false;
  open_.reset();
}

void LaneWriter::resume_early(TransactionId transaction) {
  FANLOG_ASSERT(is_early(transaction) && sections_.empty());
  begin({.transaction = transaction});
  go_piecewise();
  in_early_ = true;
}

void LaneWriter::pause_early() {
  if (!sections_.empty()) write_sections(Part::Early);
  in_early_ = false;
  abort();
}

void LaneWriter::commit_early(const Commit& commit, const SourcePosition& end) {
  FANLOG_ASSERT(!open_ && sections_.empty());
  const std::optional<FrameNumber> first = early_.extract(commit.transaction).mapped().first_piece;
  position_ = end;
  next_.commit_time = std::max(next_.commit_time, commit.time);
  if (!first) return;
  next_.transaction = commit.transaction;
  next_.first_piece = *first;
  next_.early_commit_time = commit.time;
  next_.early_commit_position = commit.source_position;
  write_frame(Part::EarlyCommit, {});
}

void LaneWriter::void_all_early() {
  early_.clear();
  if (!next_.open_early.empty()) mark();
}

void LaneWriter::void_early(TransactionId transaction) {
  early_.erase(transaction);
  if (!next_.open_early.empty()) mark();
}

void LaneWriter::advance(const SourcePosition& position) {
  FANLOG_ASSERT(!open_);
  if (position > position_) position_ = position;
}

void LaneWriter::flush() {
  if (has_bundle()) write_sections(Part::Whole);
}

size_t LaneWriter::count_bundled_sinks(size_t enough) {
  if (piecewise_) return 0;
  for (; counted_sections_ < sections_.size(); ++counted_sections_) {
    const Audience& sinks = sections_[counted_sections_].audience;
    if (sinks.size() >= enough) return sinks.size();
    bundled_sinks_.insert(sinks.begin(), sinks.end());
  }
  return bundled_sinks_.size();
}

FrameNumber LaneWriter::mark() {
  FANLOG_ASSERT(!open_);
  owes_frame_ = false;
  flush();
  write_frame(Part::Whole, {});
  return next_.number - 1;
}

void LaneWriter::end_lane() {
  abort();
  flush();
  next_.ends_lane = true;
  write_frame(Part::Whole, {});
}

void LaneWriter::add_to_frame(const Route& route, const Change& change) {
  const auto [found, is_new] = section_of_.try_emplace(&route, sections_.size());
  if (is_new) {
    sections_.push_back({route.table, route.audience, RowSectionWriter(route.columns)});
    frame_bytes_ += overhead_of(route);
  }
  RowSectionWriter& writer = sections_[found->second].writer;
  const size_t size_before = writer.size();
  writer.add(*open_, changes_++, change);
  frame_bytes_ += writer.size() - size_before;
}

void LaneWriter::release_held() {
  ByteReader rows(held_rows_);
  for (const Held& held : held_) {
    const Row before = rows.take(held.before_size);
    add_to_frame(*held.route, {held.operation, before, rows.take(held.after_size)});
  }
  held_.clear();
}

void LaneWriter::go_piecewise() {
  flush();
  piecewise_ = true;
  release_held();
}

void LaneWriter::write_sections(Part part) {
  std::vector<SectionDraft> drafts;
  drafts.reserve(sections_.size());
  for (Section& section : sections_) {
    drafts.push_back({SectionKind::Rows, section.table, std::move(section.audience), section.writer.take()});
  }
  next_.total_changes += changes_;
  sections_.clear();
  section_of_.clear();
  bundled_sinks_.clear();
  counted_sections_ = 0;
  frame_bytes_ = changes_ = commits_ = 0;
  write_frame(part, std::move(drafts));
}

void LaneWriter::write_alone(SectionDraft section, const std::vector<std::string_view>& contents) {
  if (!sections_.empty()) write_sections(next_piece());
  const size_t full_size = sizeof(Cut) + output_.limits.frame_bytes;
  bool is_first = true;
  const auto write_cut = [&](Cut mark) {
    section.bytes[0] = static_cast<char>(mark);
    std::vector<SectionDraft> alone{{section.kind, section.table, section.audience}};
    alone.front().bytes.swap(section.bytes);
    write_frame(next_piece(), std::move(alone));
    section.bytes.resize(sizeof(Cut));
    is_first = false;
  };
  section.bytes.resize(sizeof(Cut));
  for (std::string_view part : contents) {
    while (!part.empty()) {
      if (section.bytes.size() == full_size) write_cut(is_first ? Cut::First : Cut::Middle);
      const std::string_view taken = part.substr(0, full_size - section.bytes.size());
      section.bytes.append(taken);
      part.remove_prefix(taken.size());
    }
  }
  write_cut(is_first ? Cut::Whole : Cut::Last);
}

void LaneWriter::place_in_transactions(Part part) {
  next_.part = part;
  if (part == Part::First) first_piece_ = next_.number;
  if (part == Part::Last || part == Part::Abort) first_piece_.reset();
  if (part == Part::Whole) {
    next_.transaction = 0;
    next_.first_piece = 0;
  }
  if (part == Part::First || part == Part::Early) {
    std::optional<FrameNumber>& first = in_early_ ? early_.at(open_->transaction).first_piece : first_piece_;
    if (!first) first = next_.number;
    next_.transaction = open_->transaction;
    next_.first_piece = *first;
  }
  if (part != Part::EarlyCommit) {
    next_.early_commit_time = 0;
    next_.early_commit_position = {};
  }
  next_.open_early.clear();
  for (const auto& [transaction, early] : early_) {
    if (early.first_piece) next_.open_early.push_back(*early.first_piece);
  }
  std::sort(next_.open_early.begin(), next_.open_early.end());
  next_.oldest_open = first_piece_.value_or(next_.number + 1);
  if (!next_.open_early.empty()) next_.oldest_open = std::min(next_.oldest_open, next_.open_early.front());
}

void LaneWriter::age_early(const Frame& frame) {
  for (auto& [transaction, early] : early_) {
    if (early.first_piece && transaction != next_.transaction) early.bytes_passed += frame.bytes().size();
  }
  std::erase_if(early_,
                [this](const auto& entry) { return entry.second.bytes_passed > output_.limits.bytes_past_early; });
}

void LaneWriter::write_frame(Part part, std::vector<SectionDraft> sections) {
  const Compression compression = output_.compression();
  std::map<Audience, std::shared_ptr<const RouteKey>> keys;
  for (SectionDraft& section : sections) {
    section.key = keys.try_emplace(section.audience, output_.route_key(section.audience)).first->second;
    section.compression = compression;
  }
  place_in_transactions(part);
  next_.source_position = position_;
  const Frame frame = Frame::sign(next_, sections, output_.key(), output_.format());
  age_early(frame);
  ++next_.number;
  next_.previous = frame.hash();
  next_.format_1_from = frame.format_1_from();
  owes_frame_ = false;
  next_.total_bytes = frame.header().total_bytes;
  output_.take(frame);
}

}  // namespace fanlog
