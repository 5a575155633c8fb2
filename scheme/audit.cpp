#include "scheme/audit.h"

#include <xxhash.h>

#include <bit>
#include <cmath>

#include "scheme/audit.capnp.h"
#include "scheme/capnp_bytes.h"
#include "scheme/value.h"

namespace fanlog {
namespace {

constexpr size_t kMaxReportBytes = size_t{32} << 20U;

void write_request(wire::AuditReport::Request::Builder out, const AuditRequest& request) {
  out.setTable(request.table);
  out.setAttempt(request.attempt);
  out.setRangeCount(request.range_count);
  out.setRanges(as_list(request.ranges));
  out.setWantsGenerated(request.wants_generated);
}

AuditRequest read_request(wire::AuditReport::Request::Reader in) {
  return {TableId(in.getTable()), in.getAttempt(), in.getRangeCount(), read_numbers<uint32_t>(in.getRanges()),
          in.getWantsGenerated()};
}

void write_finding(wire::AuditReport::Finding::Builder out, const AuditFinding& finding) {
  out.setTable(as_text(finding.table));
  out.setVerdict(static_cast<uint16_t>(finding.verdict));
  out.setSummary(as_text(finding.summary));
  auto rows = out.initRows(finding.rows.size());
  for (unsigned i = 0; i < rows.size(); ++i) rows.set(i, as_text(finding.rows[i]));
}

AuditFinding read_finding(wire::AuditReport::Finding::Reader in) {
  return {to_string(in.getTable()), static_cast<AuditFinding::Verdict>(in.getVerdict()), to_string(in.getSummary()),
          read_list(in.getRows(), [](capnp::Text::Reader row) { return to_string(row); })};
}

void write_outcome(wire::AuditReport::Outcome::Builder out, const AuditOutcome& outcome) {
  out.setId(outcome.id);
  out.setDone(outcome.done);
  out.setTables(outcome.tables);
  out.setTablesDone(outcome.tables_done);
  out.setTablesUnequal(outcome.tables_unequal);
  out.setRows(outcome.rows);
  out.setBytes(outcome.bytes);
  write_list(out.initFindings(outcome.findings.size()), outcome.findings, write_finding);
  out.setEndedAt(outcome.ended_at);
}

AuditOutcome read_outcome(wire::AuditReport::Outcome::Reader in) {
  return {in.getId(),
          in.getDone(),
          in.getTables(),
          in.getTablesDone(),
          in.getTablesUnequal(),
          in.getRows(),
          in.getBytes(),
          read_list(in.getFindings(), read_finding),
          in.getEndedAt()};
}

}  // namespace

void RowHasher::add(std::span<const Cell> cells, size_t index) {
  Cell cell = cells[index];
  const Match match = cell.state == Cell::State::Value ? matches_[index] : Match::Text;
  if (match == Match::Decimal && cell.bytes.find('.') != std::string_view::npos) {
    while (cell.bytes.ends_with('0')) cell.bytes.remove_suffix(1);
    if (cell.bytes.ends_with('.')) cell.bytes.remove_suffix(1);
  } else if (match == Match::Float || match == Match::NearestDouble) {
    if (const std::optional<double> number = value::parse_number<double>(cell.bytes); number && !std::isnan(*number)) {
      bytes_.push_back('n');
      return put_big_endian(bytes_,
                            std::bit_cast<uint64_t>(match == Match::NearestDouble && *number == 0 ? 0.0 : *number));
    }
    bytes_.push_back('t');
  }
  put_cell(bytes_, cell);
}

uint64_t RowHasher::row_hash(std::span<const Cell> cells) {
  if (cells.size() != matches_.size()) throw Error("a row has {} cells instead of {}", cells.size(), matches_.size());
  bytes_.clear();
  for (size_t index = 0; index < cells.size(); ++index) add(cells, index);
  return XXH3_64bits(bytes_.data(), bytes_.size());
}

uint64_t RowHasher::key_hash(std::span<const Cell> cells) {
  if (key_.empty() || cells.size() != matches_.size()) return row_hash(cells);
  const std::string_view bytes = key_bytes(cells);
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::string_view RowHasher::key_bytes(std::span<const Cell> cells) {
  if (cells.size() != matches_.size()) throw Error("a row has {} cells instead of {}", cells.size(), matches_.size());
  bytes_.clear();
  for (const size_t index : key_) add(cells, index);
  return bytes_;
}

uint64_t generated_hash(uint64_t row_hash, Cell value) {
  return XXH3_64bits_withSeed(value.bytes.data(), value.bytes.size(), value.is_null() ? ~row_hash : row_hash);
}

std::string encode_generated_digests(const GeneratedDigests& digests) {
  std::string bytes;
  for (const auto& [column, digest] : digests) {
    put_varint(bytes, column);
    put_big_endian(bytes, digest);
  }
  return bytes;
}

GeneratedDigests decode_generated_digests(std::string_view bytes) {
  GeneratedDigests digests;
  for (ByteReader reader(bytes); !reader.done();) {
    const auto column = static_cast<ColumnId>(reader.varint());
    digests[column] = reader.big_endian<uint64_t>();
  }
  return digests;
}

std::string encode_audit_report(const AuditReport& report) {
  return write_message<wire::AuditReport>([&](wire::AuditReport::Builder out) {
    write_list(out.initOutcomes(report.outcomes.size()), report.outcomes, write_outcome);
    write_list(out.initRequests(report.requests.size()), report.requests, write_request);
    out.setOrderedAt(report.ordered_at);
  });
}

AuditReport decode_audit_report(std::string_view bytes) {
  if (bytes.empty()) return {};
  return read_message<wire::AuditReport>(bytes, kMaxReportBytes, [](wire::AuditReport::Reader in) {
    return AuditReport{read_list(in.getOutcomes(), read_outcome), read_list(in.getRequests(), read_request),
                       FrameNumber(in.getOrderedAt())};
  });
}

}  // namespace fanlog
