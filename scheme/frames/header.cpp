// A frame's header as Cap'n Proto. Readers pass over fields that they do not know, but the signature covers those and
// relays pass them on, so a later release can add any field that a reader may safely ignore.
#include "scheme/capnp_bytes.h"
#include "scheme/frames/frame.capnp.h"
#include "scheme/frames/layout.h"

namespace fanlog {
namespace {

void write_section(wire::FrameHeader::Section::Builder out, const SectionInfo& section) {
  out.setKind(static_cast<uint16_t>(section.kind));
  out.setTable(section.table);
  out.setAudience(section.audience);
  out.setCompression(static_cast<uint16_t>(section.compression));
  out.setRawSize(section.raw_size);
  out.setStoredSize(section.stored_size);
  out.setHash(as_data(view(section.hash)));
}

SectionInfo read_section(wire::FrameHeader::Section::Reader in) {
  return {.kind = static_cast<SectionKind>(in.getKind()),
          .table = TableId(in.getTable()),
          .audience = in.getAudience(),
          .compression = static_cast<Compression>(in.getCompression()),
          .raw_size = in.getRawSize(),
          .stored_size = in.getStoredSize(),
          .hash = to_bytes32(view(in.getHash()))};
}

void write_header_lists(wire::FrameHeader::Builder out, const FrameHeader& header) {
  out.setAddressees(as_list(header.addressees));
  auto audiences = out.initAudiences(header.audiences.size());
  for (unsigned i = 0; i < audiences.size(); ++i) {
    auto sinks = audiences.init(i, header.audiences[i].size());
    for (unsigned k = 0; k < sinks.size(); ++k) sinks.set(k, header.audiences[i][k]);
  }
  write_list(out.initSections(header.sections.size()), header.sections, write_section);
  if (header.wrapped_keys.empty()) return;
  auto keys = out.initWrappedKeys(header.wrapped_keys.size());
  for (unsigned i = 0; i < keys.size(); ++i) keys.set(i, as_data(header.wrapped_keys[i]));
}

void read_header_lists(wire::FrameHeader::Reader in, FrameHeader& header) {
  header.addressees = read_numbers<SinkId>(in.getAddressees());
  header.audiences = read_list(in.getAudiences(), [](auto sinks) { return read_numbers<SinkId>(sinks); });
  header.sections = read_list(in.getSections(), read_section);
  header.wrapped_keys = read_list(in.getWrappedKeys(), [](capnp::Data::Reader key) { return to_string(key); });
}

}  // namespace

std::string encode_header(const FrameHeader& header, FrameFormat format) {
  return write_message<wire::FrameHeader>([&](wire::FrameHeader::Builder out) {
    out.setEpoch(header.epoch);
    out.setLane(header.lane);
    out.setNumber(header.number);
    out.setEpochFirst(header.epoch_first);
    out.setSchemeFrame(header.scheme_frame);
    out.setPrevious(as_data(view(header.previous)));
    out.setPart(static_cast<uint16_t>(header.part));
    out.setOldestOpen(header.oldest_open);
    out.setTransaction(header.transaction);
    out.setFirstPiece(header.first_piece);
    out.setOpenEarly(as_list(header.open_early));
    out.setEarlyCommitTime(header.early_commit_time);
    out.setEarlyCommitPosition(as_data(header.early_commit_position));
    out.setSourcePosition(as_data(header.source_position));
    out.setCommitTime(header.commit_time);
    out.setTotalChanges(header.total_changes);
    out.setTotalBytes(header.total_bytes);
    out.setEndsLane(header.ends_lane);
    if (format == 1) out.setFormat1From(header.format_1_from);
    if (format == 1) write_header_lists(out, header);
  });
}

FrameHeader decode_header(std::string_view bytes, FrameFormat format) {
  return read_message<wire::FrameHeader>(bytes, kMaxFrameBytes, [&](wire::FrameHeader::Reader in) {
    FrameHeader header{.epoch = Epoch(in.getEpoch()),
                       .lane = LaneId(in.getLane()),
                       .number = FrameNumber(in.getNumber()),
                       .epoch_first = FrameNumber(in.getEpochFirst()),
                       .scheme_frame = FrameNumber(in.getSchemeFrame()),
                       .format_1_from = FrameNumber(in.getFormat1From()),
                       .previous = to_bytes32(view(in.getPrevious())),
                       .part = static_cast<Part>(in.getPart()),
                       .oldest_open = FrameNumber(in.getOldestOpen()),
                       .transaction = TransactionId(in.getTransaction()),
                       .first_piece = FrameNumber(in.getFirstPiece()),
                       .open_early = read_numbers<FrameNumber>(in.getOpenEarly()),
                       .early_commit_time = in.getEarlyCommitTime(),
                       .early_commit_position = {to_string(in.getEarlyCommitPosition())},
                       .source_position = {to_string(in.getSourcePosition())},
                       .commit_time = in.getCommitTime(),
                       .total_changes = in.getTotalChanges(),
                       .total_bytes = in.getTotalBytes(),
                       .ends_lane = in.getEndsLane()};
    if (format == 1) read_header_lists(in, header);
    return header;
  });
}

}  // namespace fanlog
