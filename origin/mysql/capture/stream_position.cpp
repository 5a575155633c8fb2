#include "origin/mysql/capture/stream_position.h"

#include <zlib.h>

namespace fanlog::mysql_source {

// The server changes parts of a file's first event for a dump, so only its time counts.
Landmark Landmark::of(const LogEvent& event, BinlogPlace place) {
  const std::string_view body = event.type == EventType::FormatDescription ? "" : event.body;
  const auto sum = crc32_z(event.time, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return {place, static_cast<uint32_t>(sum)};
}

StreamPosition StreamPosition::read(const SourcePosition& position) {
  StreamPosition at{.place = place_in(position)};
  ByteReader reader(position.bytes);
  reader.take(position_at(at.place).bytes.size());
  if (reader.byte() != kBetweenCommits) throw Error("a position is not one between the commits of a binary log");
  at.step = reader.big_endian<uint32_t>();
  at.numbering.log = reader.big_endian<uint64_t>();
  at.numbering.shift = reader.signed_varint();
  at.numbering.first_file = static_cast<uint32_t>(reader.varint());
  at.landmark.place.file = static_cast<uint32_t>(reader.varint());
  at.landmark.place.offset = reader.varint();
  at.landmark.fingerprint = reader.big_endian<uint32_t>();
  at.passed = GtidState::take(reader);
  if (!reader.done()) at.before_prepared = GtidState::take(reader);
  return at;
}

void StreamPosition::write(SourcePosition& position) const {
  std::string& out = position.bytes;
  out.assign(position_at(place).bytes).append(1, kBetweenCommits);
  put_big_endian(out, step);
  put_big_endian(out, numbering.log);
  put_signed_varint(out, numbering.shift);
  put_varint(out, numbering.first_file);
  put_varint(out, landmark.place.file);
  put_varint(out, landmark.place.offset);
  put_big_endian(out, landmark.fingerprint);
  passed.put(out);
  if (before_prepared) before_prepared->put(out);
}

SourcePosition StreamPosition::written() const {
  SourcePosition position;
  write(position);
  return position;
}

}  // namespace fanlog::mysql_source
