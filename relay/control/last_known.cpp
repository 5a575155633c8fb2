#include "relay/control/last_known.h"

#include <algorithm>

#include "scheme/audit.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/log.h"

namespace fanlog::link {
namespace {

constexpr const char* kLastKnownNote = "last-known";
// However much news there is, the note takes no more of the disk's time than this.
constexpr size_t kNoteBytesPerSecond = 1024;
// Positions alone are stored at every tenth look, and at most once a minute.
constexpr int kLooksBetweenPositions = 10;
constexpr std::chrono::minutes kTimeBetweenPositions{1};
// What one node may add to the note with an audit's findings, and again with its tables that are out of sync.
constexpr size_t kMostQuotedBytes = 512;

// Keeps the first of `items` that fit into `room`, and takes their size from it.
template <typename Item, typename SizeOf>
void keep_what_fits(std::vector<Item>& items, size_t& room, const SizeOf& size_of) {
  size_t kept = 0;
  for (; kept < items.size() && size_of(items[kept]) <= room; ++kept) room -= size_of(items[kept]);
  items.resize(kept);
}

size_t size_of_text(const std::string& text) { return text.size() + 1; }

// The last audit that ended, as an encoded AuditReport. It is empty if there is none.
std::string last_audit_of(const RoleReport& role, bool is_sealed) {
  std::vector<AuditOutcome> outcomes;
  try {
    outcomes = decode_audit_report(role.audit).outcomes;
  } catch (const Error&) {
    // One sink's malformed report must not cost the others their figures.
    return {};
  }
  std::erase_if(outcomes, [](const AuditOutcome& outcome) { return !outcome.done; });
  if (outcomes.empty()) return {};
  AuditOutcome& last = outcomes.back();
  if (is_sealed) last.findings.clear();
  size_t room = kMostQuotedBytes;
  keep_what_fits(last.findings, room,
                 [](const AuditFinding& finding) { return finding.table.size() + finding.summary.size(); });
  for (AuditFinding& finding : last.findings) keep_what_fits(finding.rows, room, size_of_text);
  return encode_audit_report({.outcomes = {last}});
}

std::string encode_milestones(const NodeReport& report, bool is_sealed) {
  const RoleReport& role = report.role;
  std::string bytes;
  put_sized(bytes, report.parent);
  put_varint(bytes, role.applied_topology);
  put_varint(bytes, role.epoch);
  put_signed_varint(bytes, role.audited_at);
  put_sized(bytes, last_audit_of(role, is_sealed));
  std::vector<std::string> tables = role.out_of_sync;
  size_t room = kMostQuotedBytes;
  keep_what_fits(tables, room, size_of_text);
  put_varint(bytes, tables.size());
  for (const std::string& table : tables) put_sized(bytes, table);
  return bytes;
}

std::string encode_position(const RoleReport& role) {
  std::string bytes;
  put_varint(bytes, role.position);
  put_varint(bytes, role.total_bytes);
  put_varint(bytes, role.conflicts);
  return bytes;
}

// What a later release appends to either part is passed over.
NodeReport decode_figures(std::string name, ByteReader milestones, ByteReader position) {
  NodeReport report{.name = std::move(name), .parent = std::string(milestones.sized())};
  RoleReport& role = report.role;
  role.applied_topology = milestones.varint();
  role.epoch = Epoch(milestones.varint());
  role.audited_at = milestones.signed_varint();
  role.audit = milestones.sized();
  for (uint64_t count = milestones.varint(); count > 0; --count) role.out_of_sync.emplace_back(milestones.sized());
  role.position = FrameNumber(position.varint());
  role.total_bytes = position.varint();
  role.conflicts = position.varint();
  return report;
}

}  // namespace

void LastKnown::restore(ReportBoard& board) {
  const std::string note = notes_.load(kLastKnownNote);
  try {
    for (ByteReader reader(note); !reader.done();) {
      const std::string name(reader.sized());
      const Record record{std::string(reader.sized()), std::string(reader.sized())};
      board.recall_figures(decode_figures(name, ByteReader(record.milestones), ByteReader(record.position)));
      records_[name] = record;
    }
  } catch (const Error& flaw) {
    log::warning("the note {} is malformed, and is made again from what the nodes say: {}", kLastKnownNote,
                 flaw.what());
  }
  stored_ = records_;
  stored_bytes_ = note.size();
  stored_at_ = clock_.now();
}

Instant::duration LastKnown::time_between_looks() const {
  return std::chrono::seconds(1 + stored_bytes_ / kNoteBytesPerSecond);
}

void LastKnown::tick(const ReportBoard& board) {
  const Instant now = clock_.now();
  if (now < looked_at_ + time_between_looks()) return;
  looked_at_ = now;
  const bool is_old =
      now >= stored_at_ + kTimeBetweenPositions && now >= stored_at_ + kLooksBetweenPositions * time_between_looks();
  if (follow(board) || is_old) write();
}

void LastKnown::store(const ReportBoard& board) {
  follow(board);
  write();
}

bool LastKnown::follow(const ReportBoard& board) {
  const std::vector<NodeReport> reports = board.reports();
  std::map<std::string, Record> records;
  bool has_news = false;
  for (auto report = reports.begin() + 1; report != reports.end(); ++report) {
    // A sink that has yet to read its target knows less than it told before its restart.
    if (report->role.applied_topology == 0) {
      records.insert(records_.extract(report->name));
      continue;
    }
    const Record& record =
        records[report->name] = {encode_milestones(*report, is_sealed_), encode_position(report->role)};
    const auto stored = stored_.find(report->name);
    has_news = has_news || stored == stored_.end() || stored->second.milestones != record.milestones ||
               (report->role.state == NodeState::Unreachable && stored->second != record);
  }
  records_ = std::move(records);
  return has_news;
}

void LastKnown::write() {
  if (records_ == stored_) return;
  std::string note;
  for (const auto& [name, record] : records_) {
    put_sized(note, name);
    put_sized(note, record.milestones);
    put_sized(note, record.position);
  }
  stored_ = records_;
  stored_bytes_ = note.size();
  stored_at_ = clock_.now();
  notes_.store(kLastKnownNote, std::move(note));
}

}  // namespace fanlog::link
