#include "origin/writes/receipt_note.h"

#include <set>

#include "origin/stream/live_writer.h"
#include "origin/writes/written_tables.h"
#include "support/keyed_hash.h"
#include "topology/promotion.h"

namespace fanlog {
namespace {

Hash authenticate_note(const OriginContext& origin, std::string_view body) {
  return keyed_hash(keyed_hash(origin.node.key().seed(), "receipts of " + origin.stream), body);
}

// A sink that is promoted must know what the source had decided of every other. One of release 0.1.0 would halt at the
// event, but can only be there while no sink has `writes`.
Audience audience_of(const Receipts& receipts, const std::string& stream, const Topology& topology) {
  std::set<SinkId> sinks;
  for (const Receipt& receipt : receipts.receipts) sinks.insert(sink_id(receipt.sink));
  for (const SequenceBlock& block : receipts.blocks) sinks.insert(sink_id(block.sink));
  if (receipts.receipts.empty() || !has_writing_sink(topology, stream)) return {sinks.begin(), sinks.end()};
  for (const std::string& sink : topology.sinks_of(stream)) {
    if (!topology.node(sink).rules.feed && keeps_everything(topology, sink)) sinks.insert(sink_id(sink));
  }
  return {sinks.begin(), sinks.end()};
}

}  // namespace

std::string encode_receipt_note(const OriginContext& origin, const ReceiptNote& note) {
  if (note.empty()) return "";
  std::string body;
  put_sized(body, encode_event(note.receipts));
  put_sized(body, encode_event(note.sequences));
  return std::string(view(authenticate_note(origin, body))) + body;
}

void put_receipts(const OriginContext& origin, LiveWriter& live, std::string_view note) {
  if (note.size() < sizeof(Hash)) return;
  ByteReader body(note.substr(sizeof(Hash)));
  if (note.substr(0, sizeof(Hash)) != view(authenticate_note(origin, body.rest()))) return;
  const Event receipts = decode_event(std::string(body.sized()));
  const Event sequences = decode_event(std::string(body.sized()));
  if (!std::get<SequenceValues>(sequences).values.empty()) live.put_event(sequences);
  live.put_event(receipts, audience_of(std::get<Receipts>(receipts), origin.stream, live.scheme().topology));
}

}  // namespace fanlog
