#include "origin/mysql/capture/log_progress.h"

#include <algorithm>

namespace fanlog::mysql_source {

LogProgress::LogProgress(StreamPosition start, LogTracker& tracker)
    : tracker_(tracker), at_(std::move(start)), repeated_(at_.before_prepared) {
  publish();
}

// After a move to another server, the groups that are repeated lie beyond the stream's place.
bool LogProgress::is_repeat(const Gtid& gtid, BinlogPlace place) const {
  return place < at_.place || (repeated_ && at_.passed.contains(gtid));
}

void LogProgress::keep_prepared(std::string xid, std::unique_ptr<HeldEvents> events, BinlogPlace place, int64_t time) {
  prepared_.push_back({std::move(xid), std::move(events), repeated_.value_or(at_.passed), place, time});
}

std::unique_ptr<HeldEvents> LogProgress::take_prepared(std::string_view xid) {
  const auto found = std::ranges::find(prepared_, xid, &Prepared::xid);
  if (found == prepared_.end()) return nullptr;
  std::unique_ptr<HeldEvents> events = std::move(found->events);
  prepared_.erase(found);
  return events;
}

void LogProgress::pass_repeat(const Gtid& gtid) {
  if (!repeated_) return;
  repeated_->add(gtid);
  if (*repeated_ == at_.passed) repeated_.reset();
}

const SourcePosition& LogProgress::pass_group(const Gtid& gtid, const Landmark& start, BinlogPlace end, int64_t time) {
  at_.passed.add(gtid);
  pass_repeat(gtid);
  at_.landmark = start;
  time_ = time;
  return move_to(end);
}

const SourcePosition& LogProgress::move_to(BinlogPlace place) {
  at_.place = place;
  at_.step = 0;
  return publish();
}

const SourcePosition& LogProgress::step() {
  ++at_.step;
  return publish();
}

void LogProgress::note_file(const Landmark& start) {
  if (start.place > at_.landmark.place) at_.landmark = start;
}

const SourcePosition& LogProgress::publish() {
  const Prepared* oldest = prepared_.empty() ? nullptr : &prepared_.front();
  if (oldest != nullptr) {
    at_.before_prepared = oldest->before;
  } else {
    at_.before_prepared = repeated_;
  }
  at_.write(written_);
  tracker_.set_progress(written_, oldest != nullptr ? oldest->place : at_.place,
                        oldest != nullptr ? oldest->time : time_, oldest != nullptr);
  return written_;
}

}  // namespace fanlog::mysql_source
