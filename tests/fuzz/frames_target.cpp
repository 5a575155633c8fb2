// Frames, what is in their sections, and the records that a sink keeps in its target.

#include "scheme/audit.h"
#include "scheme/frames/seal.h"
#include "scheme/frames/section.h"
#include "sink/records.h"
#include "support/error.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/target.h"

namespace fanlog::fuzz {
namespace {

void read_sections(const Frame& frame) {
  Recipient recipient("till", sample_key);
  SectionDecoder decoder(&recipient);
  std::vector<Cell> cells;
  for (size_t i = 0; i < frame.header().sections.size(); ++i) {
    if (!frame.has_section(i)) continue;
    if (frame.header().sections[i].kind == SectionKind::Control) {
      decoder.event(frame, i);
    } else if (frame.header().sections[i].kind == SectionKind::BinaryRows) {
      decoder.binary_rows(frame, i);
    } else if (const std::optional<RowSection> rows = decoder.rows(frame, i)) {
      for (const RowSection::Transaction& transaction : rows->transactions) {
        for (const Change& change : rows->changes_of(transaction)) {
          unpack(change.before, cells);
          unpack(change.after, cells);
        }
      }
    }
  }
}

// It reads on whatever the signature says, as a fuzzer cannot sign.
void parse_frame(std::string_view bytes) {
  static const PublicKey key = sample_key().public_key();
  const Frame frame = Frame::parse(std::string(bytes));
  frame.verify(key);
  const Frame narrowed = frame.only_for({1});
  FANLOG_ASSERT(narrowed.hash() == frame.hash() && narrowed.covers({1}) == frame.covers({1}));
  FANLOG_ASSERT(frame.only_for({1}, Proof::Full).hash() == frame.hash());
  read_sections(frame);
}

// The input is a run of sized sections.
void parse_sections(std::string_view bytes) {
  std::vector<SectionDraft> drafts;
  for (ByteReader reader(bytes); !reader.done() && drafts.size() < 4;) {
    drafts.push_back({.bytes = std::string(reader.sized())});
  }
  read_sections(Frame::sign({}, drafts, sample_key()));
}

void parse_event(std::string_view bytes) {
  const Event event = decode_event(bytes);
  encode_event(event);
  if (const auto* scheme = std::get_if<SchemeChange>(&event)) {
    Catalog catalog;
    catalog.apply(scheme->change);
    catalog.as_change();
  }
}

std::string sample_rows() {
  const std::string value(300, 'a');
  std::string row;
  for (const Cell cell : {Cell::value(value), Cell::null(), Cell::unchanged()}) put_cell(row, cell);
  RowSectionWriter writer({1, 2, 3});
  writer.add({0, 700, 1000, "0001"}, 0, {Operation::Insert, {}, row});
  writer.add({1, 701, 1001, "0002"}, 1, {Operation::Update, row, row});
  writer.add({1, 701, 1001, "0002"}, 3, {Operation::Truncate, {}, {}});
  return writer.take();
}

std::vector<std::string> sample_events() {
  const CatalogChange change{.defined = {sample_table()}, .dropped = {"t2"}, .born = {1}, .rewritten = {3}};
  return {encode_event(EpochStart{.source_identity = "source"}),
          encode_event(SchemeChange{.change = change, .stale = {1}}),
          encode_event(Activation{"document"}),
          encode_event(FullScheme{.catalog = change, .document = "document"}),
          encode_event(AuditOrder{1, {2}, true}),
          encode_event(AuditPoint{1, 2, {3}}),
          encode_event(AuditResult{.point = 1, .snapshot = {10, {7}}, .digests = {4, 5}, .rows = "rows"}),
          encode_event(SkipOrder{{1, 2, 3}}),
          encode_event(TableReload{{1, 2}}),
          encode_event(SequenceValues{{{"s1", 5, true}}}),
          encode_event(LoadStep{.table = 1, .attempts = {9}, .snapshot = {10, {7, 8}}, .anchor = "0003"})};
}

// In each format: a whole frame, a sealed one, and one of many sinks, whole and narrowed both ways.
std::vector<std::string> sample_frames(const std::string& rows, const std::string& event) {
  const auto key = std::make_shared<const RouteKey>(RouteKey::generate({sample_key().public_key()}));
  const std::vector<SectionDraft> mixed{{.table = 1, .audience = {1}, .bytes = rows},
                                        {.table = 1, .audience = {2, 3}, .bytes = rows},
                                        {.kind = SectionKind::Control, .bytes = '\0' + event}};
  std::vector<SectionDraft> fleet{{.table = 2, .audience = {1, 9}, .bytes = rows}};
  for (int sink = 1; sink <= 7; ++sink) fleet.push_back({.table = 1, .audience = {sink}, .bytes = rows});

  std::vector<std::string> samples;
  for (FrameFormat format = kOldestFrameFormat; format <= kNewestFrameFormat; ++format) {
    const FrameHeader header{.epoch = 1, .lane = 2, .number = 3, .source_position = "0002", .addressees = {1}};
    const Frame few = Frame::sign(header, mixed, sample_key(), format);
    const Frame many = Frame::sign(header, fleet, sample_key(), format);
    const Frame sealed =
        Frame::sign({}, {{.audience = {sink_id("till")}, .bytes = rows, .key = key}}, sample_key(), format);
    for (const Frame& frame :
         {few, few.only_for({2}), sealed, many, many.only_for({1}), many.only_for({4}, Proof::Full)}) {
      samples.emplace_back(frame.bytes());
    }
  }
  const std::string binary = '\0' + binary_section_head({{{1, 23}}, 1, "row"}) + "row";
  samples.emplace_back(Frame::sign({}, {{.kind = SectionKind::BinaryRows, .bytes = binary}}, sample_key()).bytes());
  samples.emplace_back(Frame::sign({}, {{.kind = SectionKind::FirstOptional, .bytes = "later"}}, sample_key()).bytes());
  return samples;
}

}  // namespace

Target frames_target() {
  const std::string rows = sample_rows();
  const std::vector<std::string> events = sample_events();
  const std::vector<std::string> frames = sample_frames(rows, events[2]);
  const Frame frame = Frame::parse(frames.front());
  const AuditReport audit{.outcomes = {{.id = 1, .findings = {{.table = "public.item", .rows = {"id = 1"}}}}},
                          .requests = {{1, 2, 4, {0, 3}}}};
  std::string whole;
  put_sized(whole, rows);
  std::string cut;
  put_sized(cut, static_cast<char>(Cut::First) + rows.substr(1, 20));
  put_sized(cut, static_cast<char>(Cut::Last) + rows.substr(21));
  TableLoad load{.attempt = 1, .resume_token = "(4,1)", .first_snapshot = {10, {7}}, .merge_from = 5};
  load.group = 5;
  return {
      {"frame", parse_frame, frames},
      {"sections", parse_sections, {whole, cut}},
      {"event", parse_event, events},
      {"definition", [](std::string_view bytes) { decode_definition(bytes); }, {encode_definition(sample_table())}},
      {"progress", [](std::string_view bytes) { decode_progress(bytes); }, {encode_progress(Progress::after(frame))}},
      {"audit", [](std::string_view bytes) { decode_audit_report(bytes); }, {encode_audit_report(audit)}},
      {"load", [](std::string_view bytes) { decode_load(bytes); }, {encode_load(load)}}};
}

}  // namespace fanlog::fuzz
