// Link messages, and a queue's files as recovery and readers find them.

#include "relay/net/bundles.h"
#include "relay/queue/disk_queue.h"
#include "relay/queue/record.h"
#include "scheme/writes/proposal.h"
#include "support/bytes.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/target.h"
#include "tests/queue/frame_maker.h"
#include "tests/simulation/fakes/memory_disk.h"

namespace fanlog::fuzz {
namespace {

void parse_message(std::string_view bytes) {
  link::Unbundler messages(bytes, "attachment");
  while (const std::optional<link::Message> message = messages.next()) link::encode(*message);
}

std::vector<std::string> sample_messages() {
  const NodeReport report{
      .name = "till", .stream = "hq", .role = {.error = "none", .load_requests = {{1, 2, "(4,1)"}}, .lanes = {{5, 6}}}};
  const std::vector<link::Body> bodies{link::Hello{},
                                       link::Document{"document"},
                                       link::Offer{.epoch = 7, .lanes = {{0, 1, 9}, {4, 0, 2}}},
                                       link::Pull{.lane = 4, .id = 1, .from = 2, .window = 100},
                                       link::Credit{4, 1, 50},
                                       link::Chunk{.lane = 4, .pull = 1, .frame_size = 10},
                                       link::Refusal{.lane = 4, .pull = 1, .frame = 2},
                                       link::Progress{.epoch = 7, .lanes = {{0, 9}, {4, 2, true}}},
                                       link::Reports{{{report, 1}}},
                                       link::ProposalChunk{"till", 3, 0, 5, "bytes"},
                                       link::ProposalAck{"till", 3, 5, 10},
                                       ControlRequest{.id = 1, .sink = "till", .tables = {"public.item"}},
                                       ControlReply{.reports = {report}, .lines = {"line"}}};
  std::vector<std::string> messages;
  messages.reserve(bodies.size());
  for (const link::Body& body : bodies) messages.push_back(link::encode({1, 2, "hq", body}));
  link::Bundler bundler([&](const std::string& bytes, const link::Chunk* /*chunk*/) { messages.push_back(bytes); });
  bundler.on_received({});
  for (const link::Body& body : bodies) bundler.send({1, 2, "hq", body});
  bundler.flush();
  return messages;
}

const std::vector<Frame>& sample_frames() {
  static const std::vector<Frame> frames = [] {
    test::FrameMaker maker(sample_key());
    std::vector<Frame> made;
    while (made.size() < 16) made.push_back(maker.next(10));
    return made;
  }();
  return frames;
}

// A fuzzer cannot guess checksums, so its input is a run of these steps, each with two numbers.
enum Step : char { kSegment, kRecord, kRecordOfBytes, kMark, kBytes, kFlip, kNote, kStepCount };

void write_queue(ByteReader steps, FileSystem& disk) {
  disk.make_folder("/queue/live");
  std::unique_ptr<File> file = disk.create("/queue/live/" + segment_name(0));
  while (!steps.done()) {
    const auto step = static_cast<Step>(steps.byte() % kStepCount);
    const FrameNumber first(steps.varint());
    const FrameNumber second(steps.varint());
    const uint64_t end = file->size();
    const auto write_record = [&](std::string_view frame) {
      const RecordHeader header{static_cast<uint32_t>(frame.size()), first, second, checksum_of(frame)};
      file->write(end, encode_record_header(header, end).append(frame));
    };
    if (step == kSegment) file = disk.create("/queue/live/" + segment_name(first));
    if (step == kRecord) write_record(sample_frames()[first % sample_frames().size()].bytes());
    if (step == kRecordOfBytes) write_record(steps.sized());
    if (step == kMark) file->write(end, encode_record_header({steps.big_endian<uint32_t>(), first, second, 0}, end));
    if (step == kBytes) file->write(end, steps.sized());
    if (step == kFlip && end > 0) file->write(first % end, std::string(1, static_cast<char>(second)));
    if (step == kNote) disk.replace_file(first == 0 ? "/queue/finished" : "/queue/children", wrap_note(steps.sized()));
  }
}

void recover_queue(std::string_view bytes) {
  test::MemoryDisk disk;
  write_queue(ByteReader(bytes), disk);
  DiskQueue queue(disk, "/queue", {.segment_bytes = 500, .cache_bytes = 0, .zeros_ahead = 50});
  queue.notes().load("children");
  const std::optional<LaneState> state = queue.state(kLiveLane);
  if (!state) return;
  queue.append(sample_frames()[state->next % sample_frames().size()]);
  queue.sync(kLiveLane);
  queue.read(kLiveLane, state->next - 1)->next();
  const std::unique_ptr<LaneReader> reader = queue.read(kLiveLane, state->first);
  while (reader->next()) continue;
}

void parse_small_files(std::string_view bytes) {
  decode_record_header(bytes, 0);
  parse_segment_name(bytes);
  unwrap_note(bytes);
}

}  // namespace

Target link_target() {
  const std::string two_segments{kRecord, 0, 0, kRecord, 1, 0, kSegment, 2, 0, kRecord, 2, 2, kNote, 0, 0, 2, 1, 4};
  const std::string torn{kRecord, 0, 0, kRecord, 1, 1, kMark, 2, 2, 0, 0, 0, 0, kBytes, 0, 0, 3, 'F', 'L', 'Q'};
  const Proposal proposal{
      .id = {1, 2}, .layouts = {{7, {1}, "public.item", {"id"}}}, .changes = {{0, Operation::Update, "\3a", "\3b"}}};
  return {{"message", parse_message, sample_messages()},
          {"proposal", [](std::string_view bytes) { decode_proposal(bytes); }, {encode_proposal(proposal)}},
          {"queue", recover_queue, {two_segments, torn}},
          {"record", parse_small_files, {encode_record_header({1, 2, 3, 4}, 0), segment_name(7), wrap_note("note")}}};
}

}  // namespace fanlog::fuzz
