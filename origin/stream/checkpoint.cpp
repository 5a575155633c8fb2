#include "origin/stream/checkpoint.h"

#include "origin/stream/masked_scheme.h"
#include "scheme/frames/epoch.h"
#include "scheme/frames/section.h"
#include "support/error.h"

namespace fanlog {
namespace {

constexpr std::string_view kMagic = "fanlog scheme checkpoint 1\n";

}  // namespace

std::optional<Checkpoint> load_checkpoint(const std::filesystem::path& path, FileSystem& disk) {
  const std::optional<std::string> bytes = disk.read_file(path);
  if (!bytes) return std::nullopt;
  ByteReader reader(*bytes);
  if (!bytes->starts_with(kMagic)) throw Error("{} is not a checkpoint of this version of Fanlog", path.string());
  reader.take(kMagic.size());
  const Hash checksum = to_bytes32(reader.take(sizeof(Hash)));
  if (checksum != hash_of(reader.rest())) throw Error("{} is damaged", path.string());
  Checkpoint checkpoint;
  checkpoint.position = {Epoch(reader.varint()), FrameNumber(reader.varint())};
  while (!reader.done()) checkpoint.scheme.apply(decode_event(reader.sized()));
  return checkpoint;
}

std::string save_checkpoint(const std::filesystem::path& path, const StreamScheme& scheme, const Position& position,
                            FileSystem& disk) {
  std::string body;
  put_varint(body, position.epoch);
  put_varint(body, position.frame);
  for (const Event& event : scheme.as_events()) put_sized(body, encode_event(event));
  std::string bytes = std::string(kMagic).append(view(hash_of(body))).append(body);
  disk.replace_file(path, bytes);
  return bytes;
}

StreamScheme recover_scheme(const std::filesystem::path& path, StreamQueue& queue, FrameNumber oldest,
                            const SecretKey* key) {
  Checkpoint checkpoint = load_checkpoint(path).value_or(Checkpoint());
  if (!is_same_stream(checkpoint.position.epoch, queue.newest(kLiveLane).value().header().epoch)) checkpoint = {};
  StreamScheme scheme = std::move(checkpoint.scheme);
  const FrameNumber saved = checkpoint.position.frame;
  const LaneState lane = queue.state(kLiveLane).value();
  if ((saved == 0 && lane.first > 0) || saved > lane.next) {
    throw Error(
        "{} is missing or does not fit the queue beside it. Delete {} and start the origin: it recovers the "
        "stream from its children",
        path.string(), (path.parent_path() / "streams").string());
  }
  SectionDecoder decoder;
  const Checkpoint uncommitted = load_checkpoint(uncommitted_checkpoint_of(path)).value_or(Checkpoint());
  std::vector<std::pair<FrameNumber, Event>> open;
  const std::unique_ptr<LaneReader> reader = queue.read(kLiveLane, std::max(saved, oldest));
  while (const std::optional<Frame> frame = reader->next()) {
    const FrameHeader& header = frame->header();
    if (header.sections.size() == 1 && header.sections[0].kind == SectionKind::Control && header.audiences[0].empty()) {
      if (std::optional<Event> event = decoder.event(*frame, 0)) open.emplace_back(header.number, std::move(*event));
    }
    if (header.part == Part::Last) {
      const FrameNumber middle = uncommitted.position.frame;
      const bool has_checkpoint =
          header.epoch == uncommitted.position.epoch && header.first_piece < middle && middle <= header.number;
      if (has_checkpoint) scheme = uncommitted.scheme;
      for (const auto& [number, event] : open) {
        if (!has_checkpoint || number >= middle) scheme.apply(unmasked_version(event, scheme, key));
      }
    }
    if (header.part == Part::Last || header.part == Part::Abort) open.clear();
  }
  return scheme;
}

}  // namespace fanlog
