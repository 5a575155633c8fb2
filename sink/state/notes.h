#pragma once

#include <map>
#include <string>

#include "sink/state/target_session.h"

namespace fanlog {

// The small values that the engine keeps in a target. Their names are stored.
enum class Note {
  // Changes are missing after the progress, so the sink must join the stream again.
  Lost,
  // This is set from a delayed sink's join until the first of its tables go live.
  FirstLoad,
  Drift,
  AuditOrders,
  EndedAudits,
  // These three are times: when the schedule of audits began, when it last started one, and when an audit of every
  // table last ended.
  AuditsFrom,
  AuditStartedAt,
  AuditedAt,
  // The sink has had `writes`, so its target has a journal of them.
  Writes,
  // The tables that had unanswered local writes when the sink was promoted.
  TablesWithOwnRows,
};

class Notes {
 public:
  explicit Notes(TargetSession& session) : session_(session) {}

  void read(const TargetRecords& records);

  // A note that is not set is empty.
  std::string get(Note note) const;
  bool has(Note note) const { return values_.contains(note); }
  // These two begin a transaction if the value is new.
  void set(Note note, const std::string& value);
  void set_flag(Note note, bool is_set) { set(note, is_set ? "yes" : ""); }

 private:
  TargetSession& session_;
  std::map<Note, std::string> values_;
};

}  // namespace fanlog
