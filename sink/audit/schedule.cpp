#include "sink/audit/schedule.h"

#include <algorithm>

#include "support/bytes.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

// Returns 0 if there is no such note.
int64_t noted_time(const TargetState& state, Note note) {
  const std::string bytes = state.notes.get(note);
  return bytes.empty() ? 0 : ByteReader(bytes).signed_varint();
}

void note_time(TargetState& state, Note note, int64_t time) {
  std::string bytes;
  put_signed_varint(bytes, time);
  state.notes.set(note, bytes);
}

}  // namespace

int64_t seconds_since_1970() { return microseconds_since_1970() / 1'000'000; }

bool claim_scheduled_audit(TargetState& state) {
  const int64_t interval = state.scheme.policy().audit_every.count();
  if (interval <= 0) return false;
  const int64_t now = seconds_since_1970();
  const int64_t last = noted_time(state, Note::AuditStartedAt);
  if (last / interval == now / interval && last != 0) return false;
  note_time(state, Note::AuditStartedAt, now);
  if (last == 0) note_time(state, Note::AuditsFrom, now);
  return last != 0;
}

void note_full_audit(TargetState& state, int64_t ended_at) { note_time(state, Note::AuditedAt, ended_at); }

void describe_schedule(const TargetState& state, RoleReport& report) {
  report.audited_at = noted_time(state, Note::AuditedAt);
  const int64_t since = std::max(report.audited_at, noted_time(state, Note::AuditsFrom));
  const int64_t interval = since == 0 ? 0 : state.scheme.policy().audit_every.count();
  // It may take one interval until the next audit starts, and one for that to end.
  if (interval > 0) report.audit_due_by = since + 2 * interval;
}

}  // namespace fanlog
