#include "origin/mysql/capture/log_tracker.h"

#include <sstream>

namespace fanlog::mysql_source {

std::map<TableId, BinlogPlace> LogTracker::Notes::reads_ahead() const {
  std::map<TableId, BinlogPlace> reads;
  std::istringstream lines(read("read-ahead"));
  BinlogPlace place;
  for (uint64_t table = 0; lines >> table >> place.file >> place.offset;) reads[TableId(table)] = place;
  return reads;
}

void LogTracker::Notes::set_reads_ahead(const std::map<TableId, BinlogPlace>& reads) const {
  std::string lines;
  for (const auto& [table, place] : reads) lines += fmt::format("{} {} {}\n", table, place.file, place.offset);
  write("read-ahead", lines);
}

LogTracker::LogTracker(std::filesystem::path folder) : notes_(std::move(folder)) {}

void LogTracker::choose(const Choice& choice) {
  const std::lock_guard lock(mutex_);
  choice_ = choice;
  if (std::exchange(last_numbering_, choice.numbering).value_or(choice.numbering) == choice.numbering) return;
  markers_.clear();
  ++moves_;
}

LogTracker::Choice LogTracker::choice() const {
  const std::lock_guard lock(mutex_);
  if (!choice_) throw Unavailable("the origin is not reading its binary log yet");
  return *choice_;
}

std::vector<TableId> LogTracker::leave(BinlogPlace place) {
  const std::scoped_lock locks(notes_mutex_, mutex_);
  choice_.reset();
  std::vector<TableId> tables;
  for (const auto& [table, anchor] : notes_.reads_ahead()) {
    if (anchor > place) tables.push_back(table);
  }
  return tables;
}

void LogTracker::set_progress(const SourcePosition& position, BinlogPlace needed, int64_t needed_time,
                              bool is_held_by_xa) {
  const std::lock_guard lock(mutex_);
  progress_.position = position;
  progress_.needed = needed;
  progress_.needed_time = needed_time;
  progress_.is_held_by_xa = is_held_by_xa;
}

void LogTracker::set_committed(BinlogPlace place) {
  const std::lock_guard lock(mutex_);
  progress_.committed = place;
}

LogTracker::Progress LogTracker::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

void LogTracker::set_synced(BinlogPlace place) {
  const std::lock_guard lock(mutex_);
  synced_ = place;
}

void LogTracker::require_chosen(BinlogPlace place) const {
  if (!choice_ || place.file < choice_->numbering.first_file)
    throw Unavailable("the source has moved to another server");
}

// Markers at one place are reached in the order in which they were written.
void LogTracker::add_marker(BinlogPlace place, MarkerId id) {
  const std::lock_guard lock(mutex_);
  require_chosen(place);
  markers_.emplace(place, id);
  has_markers_ = true;
}

std::optional<MarkerId> LogTracker::take_marker(BinlogPlace place) {
  if (!has_markers_) return std::nullopt;
  const std::lock_guard lock(mutex_);
  has_markers_ = !markers_.empty();
  if (markers_.empty() || markers_.begin()->first > place) return std::nullopt;
  return markers_.extract(markers_.begin()).mapped();
}

void LogTracker::note_read(TableId table, BinlogPlace anchor) {
  const std::lock_guard notes_lock(notes_mutex_);
  std::unique_lock lock(mutex_);
  require_chosen(anchor);
  const BinlogPlace synced = synced_;
  lock.unlock();
  if (anchor <= synced) return;
  std::map<TableId, BinlogPlace> reads = notes_.reads_ahead();
  std::erase_if(reads, [&](const auto& read) { return read.second <= synced; });
  reads[table] = std::max(reads[table], anchor);
  notes_.set_reads_ahead(reads);
}

}  // namespace fanlog::mysql_source
