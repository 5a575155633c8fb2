#include "sink/audit/ended_audits.h"

#include "sink/audit/schedule.h"

namespace fanlog {
namespace {

constexpr size_t kMostEndedAudits = 4;

}  // namespace

std::vector<AuditOutcome> read_ended_audits(const TargetState& state) {
  return decode_audit_report(state.notes.get(Note::EndedAudits)).outcomes;
}

std::vector<AuditOutcome> note_ended_audit(TargetState& state, AuditOutcome outcome) {
  AuditReport ended{.outcomes = read_ended_audits(state)};
  ended.outcomes.push_back(std::move(outcome));
  if (ended.outcomes.size() > kMostEndedAudits) ended.outcomes.erase(ended.outcomes.begin());
  state.notes.set(Note::EndedAudits, encode_audit_report(ended));
  return std::move(ended.outcomes);
}

void describe_ended_audits(const TargetState& state, RoleReport& report) {
  if (report.audit.empty()) report.audit = state.notes.get(Note::EndedAudits);
  describe_schedule(state, report);
}

void keep_only_ended_audits(RoleReport& report) {
  AuditReport ended{.outcomes = decode_audit_report(report.audit).outcomes};
  std::erase_if(ended.outcomes, [](const AuditOutcome& outcome) { return !outcome.done; });
  report.audit = ended.outcomes.empty() ? "" : encode_audit_report(ended);
}

}  // namespace fanlog
