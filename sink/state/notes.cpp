#include "sink/state/notes.h"

namespace fanlog {
namespace {

const std::map<Note, std::string> kNoteRecords{
    {Note::Lost, "note/lost"},
    {Note::FirstLoad, "note/first-load"},
    {Note::Drift, "note/drift"},
    {Note::AuditOrders, "note/audits"},
    {Note::EndedAudits, "note/ended_audits"},
    {Note::AuditsFrom, "note/audits_from"},
    {Note::AuditStartedAt, "note/audit_started_at"},
    {Note::AuditedAt, "note/audited_at"},
    {Note::Writes, "note/writes"},
    {Note::TablesWithOwnRows, "note/tables_with_own_rows"},
};

}  // namespace

void Notes::read(const TargetRecords& records) {
  for (const auto& [note, key] : kNoteRecords) {
    const auto found = records.find(key);
    if (found != records.end() && !found->second.empty()) values_[note] = found->second;
  }
}

std::string Notes::get(Note note) const {
  const auto found = values_.find(note);
  return found == values_.end() ? "" : found->second;
}

void Notes::set(Note note, const std::string& value) {
  if (value == get(note)) return;
  if (value.empty()) {
    values_.erase(note);
  } else {
    values_[note] = value;
  }
  session_.begin().put_record(kNoteRecords.at(note), value.empty() ? std::nullopt : std::optional(value));
}

}  // namespace fanlog
