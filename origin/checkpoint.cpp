#include "origin/checkpoint.h"

#include "scheme/section.h"
#include "support/error.h"
#include "topology/small_file.h"

namespace fanlog {
namespace {

constexpr std::string_view kMagic = "fanlog scheme checkpoint 1\n";
constexpr size_t kMaxBytes = size_t{1} << 30U;

// Leaves `scheme` alone and gives frame 0 if there is no checkpoint of this epoch.
FrameNumber load_checkpoint(const std::filesystem::path& path, uint64_t epoch, StreamScheme& scheme) {
  const std::optional<std::string> bytes = read_small_file(path, kMaxBytes);
  if (!bytes) return 0;
  ByteReader reader(*bytes);
  if (!bytes->starts_with(kMagic)) throw Error("{} is not a checkpoint of this version of Fanlog", path.string());
  reader.take(kMagic.size());
  const Hash checksum = to_bytes32(reader.take(sizeof(Hash)));
  if (checksum != hash_of(reader.rest())) throw Error("{} is damaged", path.string());
  if (reader.varint() != epoch) return 0;
  const FrameNumber frame = reader.varint();
  while (!reader.done()) scheme.apply(decode_event(reader.sized()));
  return frame;
}

}  // namespace

void save_checkpoint(const std::filesystem::path& path, const StreamScheme& scheme, const Position& position) {
  std::string body;
  put_varint(body, position.epoch);
  put_varint(body, position.frame);
  for (const Event& event : scheme.as_events()) put_sized(body, encode_event(event));
  replace_small_file(path, std::string(kMagic).append(view(hash_of(body))).append(body), kOwnerOnly);
}

StreamScheme recover_scheme(const std::filesystem::path& path, StreamQueue& queue) {
  StreamScheme scheme;
  const FrameNumber saved = load_checkpoint(path, queue.newest(kLiveLane).value().header().epoch, scheme);
  const LaneState lane = queue.state(kLiveLane).value();
  if ((saved == 0 && lane.first > 0) || saved > lane.next) {
    throw Error(
        "{} is missing or does not fit the queue beside it. To start a new stream, delete {}, start the origin "
        "and run `fanlog adopt '*'`",
        path.string(), (path.parent_path() / "streams").string());
  }
  SectionDecoder decoder;
  std::vector<Event> open;
  // Frames between the checkpoint and the queue's first had no event that changes the scheme.
  const std::unique_ptr<LaneReader> reader = queue.read(kLiveLane, std::max(saved, lane.first));
  while (const std::optional<Frame> frame = reader->next()) {
    const FrameHeader& header = frame->header();
    if (header.sections.size() == 1 && header.sections[0].kind == SectionKind::Control && header.audiences[0].empty()) {
      if (std::optional<Event> event = decoder.event(*frame, 0)) open.push_back(std::move(*event));
    }
    if (header.part == Part::Last) {
      for (const Event& event : open) scheme.apply(event);
    }
    if (header.part == Part::Last || header.part == Part::Abort) open.clear();
  }
  return scheme;
}

}  // namespace fanlog
