#pragma once

#include <map>
#include <string>

#include "relay/control/report_board.h"
#include "relay/queue/note_store.h"

namespace fanlog::link {

// Keeps the position, the version and the last audit of each node beneath this one in a note. A node that is stopped
// cannot tell them again, so without the note a restart would show it as having reached nothing.
//
// Positions move all the time, and the note grows with the tree. So it is written soon only for news: a node has gone
// silent, reached a version or ended an audit. A larger note is also written less often.
class LastKnown {
 public:
  LastKnown(NoteStore& notes, const Clock& clock) : notes_(notes), clock_(clock) {}

  // Gives the note's figures to the nodes that `ReportBoard::recall` has listed.
  void restore(ReportBoard& board);
  // An audit's findings quote rows, which must not reach a relay's disk if the stream is sealed.
  void set_sealed(bool is_sealed) { is_sealed_ = is_sealed; }

  // Stores the note if that is due.
  void tick(const ReportBoard& board);
  // Stores it if anything has changed, as before a stop.
  void store(const ReportBoard& board);

 private:
  // One node's part of the note.
  struct Record {
    // A change of these is news.
    std::string milestones;
    std::string position;

    bool operator==(const Record&) const = default;
  };

  // Brings `records_` up to date, and says whether there is news.
  bool follow(const ReportBoard& board);
  void write();
  Instant::duration time_between_looks() const;

  NoteStore& notes_;
  const Clock& clock_;
  bool is_sealed_ = false;
  std::map<std::string, Record> records_;
  std::map<std::string, Record> stored_;
  size_t stored_bytes_ = 0;
  Instant stored_at_;
  Instant looked_at_;
};

}  // namespace fanlog::link
