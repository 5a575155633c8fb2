#include "relay/net/message.h"

#include <algorithm>

#include "relay/net/link.capnp.h"
#include "relay/net/report_encoding.h"
#include "relay/net/wire_lists.h"
#include "support/bytes.h"

namespace fanlog::link {
namespace {

namespace wire = fanlog::wire::link;
using Out = wire::Message::Builder;

void put(Out out, const Ping& ping) {
  out.setPing();
  out.setRoundTripMilliseconds(static_cast<uint32_t>(ping.round_trip.count()));
  out.setIsUnasked(ping.is_unasked);
}

void put(Out out, const Hello& /*hello*/) { out.setHello(); }
void put(Out out, const Reset& /*reset*/) { out.setReset(); }
void put(Out out, const Document& document) { out.setDocument(as_data(document.bytes)); }
void put(Out out, const Cancel& cancel) { out.setCancel(cancel.lane); }

void put(Out message, const Offer& offer) {
  auto out = message.initOffer();
  out.setEpoch(offer.epoch);
  out.setEpochFirst(offer.epoch_first);
  out.setCommitTime(offer.commit_time);
  out.setSettledVersion(offer.settled.version);
  out.setSettledFrom(offer.settled.from);
  write_list(out.initLanes(count(offer.lanes)), offer.lanes, [](auto item, const OfferedLane& lane) {
    item.setId(lane.id);
    item.setFirst(lane.first);
    item.setNext(lane.next);
    item.setAbandoned(lane.abandoned);
    const FrameNumber later_start = std::max(lane.start, lane.format_1_from);
    item.setStart(later_start);
    item.setFramesBeforeStart(later_start - lane.start);
  });
  if (!offer.proof) return;
  auto proof = out.initProof();
  proof.setFrame(offer.proof->frame);
  proof.setReport(offer.proof->report);
  proof.setMillisecondsAfterReport(offer.proof->milliseconds_after_report);
}

OfferedProof get(wire::Offer::Proof::Reader in) {
  return {FrameNumber(in.getFrame()), in.getReport(), in.getMillisecondsAfterReport()};
}

Offer get(wire::Offer::Reader in) {
  const auto get_lane = [](auto item) {
    const FrameNumber later_start(item.getStart());
    return OfferedLane{LaneId(item.getId()),
                       FrameNumber(item.getFirst()),
                       FrameNumber(item.getNext()),
                       item.getAbandoned(),
                       later_start - std::min(later_start.value(), item.getFramesBeforeStart()),
                       later_start};
  };
  return {Epoch(in.getEpoch()),
          in.getCommitTime(),
          {in.getSettledVersion(), FrameNumber(in.getSettledFrom())},
          get_each(in.getLanes(), get_lane),
          FrameNumber(in.getEpochFirst()),
          in.hasProof() ? std::optional(get(in.getProof())) : std::nullopt};
}

void put(Out message, const Pull& pull) {
  auto out = message.initPull();
  out.setLane(pull.lane);
  out.setId(pull.id);
  out.setFrom(pull.from.value_or(0));
  out.setFromOldest(!pull.from);
  out.setPartial(pull.partial);
  out.setWindow(pull.window);
  out.setHeldBytes(pull.held_bytes);
  out.setHeldOf(pull.held_of);
  out.setWideWindow(pull.wide_window);
}

Pull get(wire::Pull::Reader in) {
  Pull pull{.lane = LaneId(in.getLane()),
            .id = in.getId(),
            .partial = in.getPartial(),
            .window = in.getWindow(),
            .held_bytes = in.getHeldBytes(),
            .held_of = in.getHeldOf(),
            .wide_window = in.getWideWindow()};
  if (!in.getFromOldest()) pull.from = FrameNumber(in.getFrom());
  return pull;
}

void put(Out message, const Credit& credit) {
  auto out = message.initCredit();
  out.setLane(credit.lane);
  out.setPull(credit.pull);
  out.setConsumed(credit.consumed);
}

Credit get(wire::Credit::Reader in) { return {LaneId(in.getLane()), in.getPull(), in.getConsumed()}; }

void put(Out message, const Chunk& chunk) {
  auto out = message.initChunk();
  out.setLane(chunk.lane);
  out.setPull(chunk.pull);
  out.setFrameSize(chunk.frame_size);
  out.setOffset(chunk.offset);
  out.setWantsCredit(chunk.wants_credit);
}

Chunk get(wire::Chunk::Reader in, std::string_view attachment) {
  if (in.getFrameSize() > kMaxFrameBytes) throw Error("a frame of {} bytes is over the limit", in.getFrameSize());
  if (attachment.size() > Chunk::kMaxBytes) throw Error("a chunk of {} bytes is over the limit", attachment.size());
  return {LaneId(in.getLane()), in.getPull(),   in.getFrameSize(),  attachment,
          std::nullopt,         in.getOffset(), in.getWantsCredit()};
}

void put(Out message, const Refusal& refusal) {
  auto out = message.initRefusal();
  out.setLane(refusal.lane);
  out.setPull(refusal.pull);
  out.setFrame(refusal.frame);
  out.setReason(static_cast<uint16_t>(refusal.reason));
}

Refusal get(wire::Refusal::Reader in) {
  return {LaneId(in.getLane()), in.getPull(), FrameNumber(in.getFrame()), static_cast<Refusal::Reason>(in.getReason())};
}

void put(Out message, const Progress& progress) {
  auto out = message.initProgress();
  out.setEpoch(progress.epoch);
  out.setMovedOn(progress.moved_on);
  out.setKeepFrom(progress.keep_from);
  write_list(out.initLanes(count(progress.lanes)), progress.lanes, [](auto item, const LaneAck& lane) {
    item.setId(lane.id);
    item.setSynced(lane.synced);
    item.setDone(lane.done);
  });
}

Progress get(wire::Progress::Reader in) {
  const auto get_lane = [](auto item) {
    return LaneAck{LaneId(item.getId()), FrameNumber(item.getSynced()), item.getDone()};
  };
  return {Epoch(in.getEpoch()), in.getMovedOn(), get_each(in.getLanes(), get_lane), FrameNumber(in.getKeepFrom())};
}

void put(Out out, const Copies& copies) {
  write_list(out.initCopies(count(copies.furthest)), copies.furthest, [](auto item, const Copy& copy) {
    item.setNode(as_text(copy.node));
    item.setEpoch(copy.epoch);
    item.setSynced(copy.synced);
  });
}

Copy get_copy(wire::Copy::Reader in) {
  return {to_string(in.getNode()), Epoch(in.getEpoch()), FrameNumber(in.getSynced())};
}

void put(Out out, const Keep& keep) { out.initKeep().setFrom(keep.from); }

void put(Out out, const Reports& reports) {
  out.setLateByMilliseconds(static_cast<uint32_t>(reports.late_by.count()));
  write_list(out.initReports(count(reports.reports)), reports.reports, [](auto item, const PassedReport& passed) {
    put_report(item.initReport(), passed.report);
    item.setStamp(passed.stamp);
    item.setUrgent(passed.urgent);
  });
}

PassedReport get_passed_report(wire::PassedReport::Reader in) {
  return {get_report(in.getReport()), in.getStamp(), in.getUrgent()};
}

void put(Out message, const ControlRequest& request) {
  auto out = message.initRequest();
  out.setKind(static_cast<uint16_t>(request.kind));
  out.setId(request.id);
  out.setDocument(as_data(request.document));
  out.setSink(as_text(request.sink));
  write_texts(out.initTables(count(request.tables)), request.tables);
  write_texts(out.initSinks(count(request.sinks)), request.sinks);
  out.setRepair(request.repair);
  out.setEpoch(request.position.epoch);
  out.setFrame(request.position.frame);
  out.setCommit(request.position.commit);
  out.setAfter(request.after);
  out.setOffset(request.offset);
  out.setLength(request.length);
  if (!request.writes.empty()) out.setWrites(as_list(request.writes));
}

ControlRequest get(wire::Request::Reader in) {
  return {.kind = static_cast<ControlRequest::Kind>(in.getKind()),
          .id = in.getId(),
          .document = to_string(in.getDocument()),
          .sink = to_string(in.getSink()),
          .tables = get_texts(in.getTables()),
          .sinks = get_texts(in.getSinks()),
          .repair = in.getRepair(),
          .position = {Epoch(in.getEpoch()), FrameNumber(in.getFrame()), in.getCommit()},
          .after = in.getAfter(),
          .offset = in.getOffset(),
          .length = in.getLength(),
          .writes = get_each(in.getWrites(), [](uint64_t id) { return id; })};
}

void put(Out message, const ControlReply& reply) {
  auto out = message.initReply();
  out.setError(as_text(reply.error));
  out.setPending(reply.pending);
  write_list(out.initReports(count(reply.reports)), reply.reports, put_report);
  out.setDocument(as_data(reply.document));
  out.setEpoch(reply.epoch);
  out.setFrame(reply.frame);
  write_texts(out.initLines(count(reply.lines)), reply.lines);
  out.setEvent(as_data(reply.event));
  out.setHistory(as_data(reply.history));
  out.setTotalBytes(reply.total_bytes);
}

ControlReply get(wire::Reply::Reader in) {
  return {.error = to_string(in.getError()),
          .pending = in.getPending(),
          .reports = get_each(in.getReports(), get_report),
          .document = to_string(in.getDocument()),
          .epoch = Epoch(in.getEpoch()),
          .frame = FrameNumber(in.getFrame()),
          .lines = get_texts(in.getLines()),
          .event = to_string(in.getEvent()),
          .history = to_string(in.getHistory()),
          .total_bytes = in.getTotalBytes()};
}

void put(Out message, const ProxiedRequest& proxied) {
  auto out = message.initProxied();
  out.setNode(as_text(proxied.node));
  out.setId(proxied.id);
  out.setTicket(proxied.ticket);
  out.setIsAnswer(proxied.is_answer);
  out.setContents(as_data(proxied.contents));
  out.setSignature(as_data(proxied.signature));
}

ProxiedRequest get(wire::ProxiedRequest::Reader in) {
  return {to_string(in.getNode()),     in.getId(), in.getTicket(), in.getIsAnswer(), to_string(in.getContents()),
          to_string(in.getSignature())};
}

void put_checkpoint_copy(wire::CheckpointCopy::Builder out, const CheckpointCopy& checkpoint_copy) {
  out.setFrame(checkpoint_copy.frame);
  out.setBytes(as_data(checkpoint_copy.bytes));
  out.setDigest(checkpoint_copy.digest);
  out.setSize(checkpoint_copy.size);
  out.setOffset(checkpoint_copy.offset);
}

void put(Out message, const CheckpointHeld& held) {
  auto out = message.initCheckpointHeld();
  out.setDigest(held.digest);
  out.setBytes(held.bytes);
}

void put_recall(wire::Recall::Builder out, const Recall& recall) {
  out.setWantsFrames(recall.from.has_value());
  out.setFrom(recall.from.value_or(0));
  out.setMostBytes(recall.most_bytes);
}

void put(Out message, const CheckpointCopy& checkpoint_copy) {
  put_checkpoint_copy(message.initCheckpointCopy(), checkpoint_copy);
}
void put(Out message, const Recall& recall) { put_recall(message.initRecall(), recall); }

CheckpointCopy get(wire::CheckpointCopy::Reader in) {
  if (in.getSize() > kMaxMessageBytes) throw Error("a checkpoint of {} bytes is over the limit", in.getSize());
  return {FrameNumber(in.getFrame()), to_string(in.getBytes()), in.getDigest(), in.getSize(), in.getOffset()};
}

Recall get(wire::Recall::Reader in) {
  return in.getWantsFrames() ? Recall{FrameNumber(in.getFrom()), in.getMostBytes()} : Recall{};
}

void put(Out message, const Recalled& recalled) {
  auto out = message.initRecalled();
  put_recall(out.initRequest(), {recalled.from});
  out.setEpoch(recalled.epoch);
  out.setFirst(recalled.first);
  out.setNext(recalled.next);
  out.setSourcePosition(as_data(recalled.source_position));
  put_checkpoint_copy(out.initCheckpointCopy(), recalled.checkpoint_copy);
  auto frames = out.initFrames(count(recalled.frames));
  for (unsigned i = 0; i < frames.size(); ++i) frames.set(i, as_data(recalled.frames[i]));
}

Recalled get(wire::Recalled::Reader in) {
  return {.from = get(in.getRequest()).from,
          .epoch = Epoch(in.getEpoch()),
          .first = FrameNumber(in.getFirst()),
          .next = FrameNumber(in.getNext()),
          .source_position = {to_string(in.getSourcePosition())},
          .checkpoint_copy = get(in.getCheckpointCopy()),
          .frames = get_each(in.getFrames(), [](capnp::Data::Reader frame) { return to_string(frame); })};
}

void put(Out message, const ProposalChunk& chunk) {
  auto out = message.initProposalChunk();
  out.setSink(as_text(chunk.sink));
  out.setRun(chunk.run);
  out.setFirst(chunk.first);
  out.setOffset(chunk.offset);
  out.setBytes(as_data(chunk.bytes));
}

ProposalChunk get(wire::ProposalChunk::Reader in) {
  const size_t size = in.getBytes().size();
  if (size > ProposalChunk::kMaxBytes) throw Error("a chunk of {} bytes is over the limit", size);
  return {to_string(in.getSink()), in.getRun(), in.getFirst(), in.getOffset(), to_string(in.getBytes())};
}

void put(Out message, const ProposalAck& ack) {
  auto out = message.initProposalAck();
  out.setSink(as_text(ack.sink));
  out.setRun(ack.run);
  out.setReleased(ack.released);
  out.setNext(ack.next);
  out.setIsFull(ack.is_full);
}

ProposalAck get(wire::ProposalAck::Reader in) {
  return {to_string(in.getSink()), in.getRun(), in.getReleased(), in.getNext(), in.getIsFull()};
}

std::string signed_part(const ProxiedRequest& proxied) {
  std::string bytes = "fanlog errand, format 1\n";
  put_sized(bytes, proxied.node);
  put_varint(bytes, proxied.id);
  put_varint(bytes, proxied.ticket);
  put_varint(bytes, proxied.is_answer ? 1 : 0);
  return bytes.append(proxied.contents);
}

Body get_body(wire::Message::Reader in, std::string_view attachment) {
  switch (in.which()) {
    case wire::Message::PING:
      return Ping{std::chrono::milliseconds(in.getRoundTripMilliseconds()), in.getIsUnasked()};
    case wire::Message::HELLO:
      return Hello{};
    case wire::Message::RESET:
      return Reset{};
    case wire::Message::DOCUMENT:
      return Document{to_string(in.getDocument())};
    case wire::Message::OFFER:
      return get(in.getOffer());
    case wire::Message::PULL:
      return get(in.getPull());
    case wire::Message::CANCEL:
      return Cancel{LaneId(in.getCancel())};
    case wire::Message::CREDIT:
      return get(in.getCredit());
    case wire::Message::CHUNK:
      return get(in.getChunk(), attachment);
    case wire::Message::REFUSAL:
      return get(in.getRefusal());
    case wire::Message::PROGRESS:
      return get(in.getProgress());
    case wire::Message::REPORTS:
      return Reports{get_each(in.getReports(), get_passed_report),
                     std::chrono::milliseconds(in.getLateByMilliseconds())};
    case wire::Message::REQUEST:
      return get(in.getRequest());
    case wire::Message::REPLY:
      return get(in.getReply());
    case wire::Message::PROXIED:
      return get(in.getProxied());
    case wire::Message::COPIES:
      return Copies{get_each(in.getCopies(), get_copy)};
    case wire::Message::KEEP:
      return Keep{FrameNumber(in.getKeep().getFrom())};
    case wire::Message::CHECKPOINT_COPY:
      return get(in.getCheckpointCopy());
    case wire::Message::CHECKPOINT_HELD:
      return CheckpointHeld{in.getCheckpointHeld().getDigest(), in.getCheckpointHeld().getBytes()};
    case wire::Message::RECALL:
      return get(in.getRecall());
    case wire::Message::RECALLED:
      return get(in.getRecalled());
    case wire::Message::PROPOSAL_CHUNK:
      return get(in.getProposalChunk());
    case wire::Message::PROPOSAL_ACK:
      return get(in.getProposalAck());
  }
  throw Error(Remedy("Run the same release of Fanlog on both ends"), "a message of an unknown kind");
}

}  // namespace

const OfferedLane* Offer::find(LaneId lane) const {
  const auto found = std::lower_bound(lanes.begin(), lanes.end(), lane,
                                      [](const OfferedLane& offered, LaneId id) { return offered.id < id; });
  return found != lanes.end() && found->id == lane ? &*found : nullptr;
}

void ProxiedRequest::sign(const SecretKey& key) { signature = fanlog::view(key.sign(signed_part(*this))); }

bool ProxiedRequest::is_signed_by(const PublicKey& key) const { return key.verifies(signed_part(*this), signature); }

std::string encode(const Message& message) {
  return write_message<wire::Message>([&](Out out) {
    out.setProtocol(kProtocol);
    out.setSession(message.session);
    out.setTopologyVersion(message.topology_version);
    out.setStream(as_text(message.stream));
    out.setReversed(message.reversed);
    out.setRevision(message.revision);
    std::visit([&](const auto& body) { put(out, body); }, message.body);
  });
}

Message decode(std::string_view bytes, std::string_view attachment) {
  return read_message<wire::Message>(bytes, kMaxMessageBytes, [&](wire::Message::Reader in) {
    if (in.getProtocol() != kProtocol) {
      throw Error(Remedy("Upgrade the older Fanlog"), "it speaks link protocol {}, not {}", in.getProtocol(),
                  kProtocol);
    }
    return Message{in.getSession(),          in.getTopologyVersion(), to_string(in.getStream()),
                   get_body(in, attachment), in.getReversed(),        in.getRevision()};
  });
}

}  // namespace fanlog::link
