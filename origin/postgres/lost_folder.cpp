#include "origin/postgres/lost_folder.h"

#include "origin/postgres/continuity.h"
#include "origin/stream/checkpoint.h"
#include "scheme/frames/epoch.h"
#include "scheme/handover_state.h"
#include "support/file_system.h"
#include "support/log.h"
#include "support/pacing.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

RecoveryProgress await_recovery(OriginShared& shared, Lsn needed, const std::stop_token& stop) {
  Every remark(2s);
  remark.due();
  while (true) {
    RecoveryProgress recovery = shared.node.recover(shared.stream, to_source_position(needed));
    if (recovery.is_done) return recovery;
    if (remark.due()) {
      shared.status.set_trouble(
          OriginStatus::Job::Capture,
          fmt::format(
              "the source has a slot and this folder has no stream, so the origin recovers it, and waits for {}. "
              "To start a new stream instead, stop it and run `fanlog teardown {}`",
              recovery.hindrance, shared.name),
          false);
    }
    if (!rest(stop, 20ms)) throw Unavailable("interrupted");
  }
}

struct Recovered {
  StreamScheme scheme;
  // Else it lacks events that lay between the checkpoint and the first frame that came back.
  bool is_exact = false;
  std::string publication_version;
};

Recovered recover(OriginShared& shared, std::string_view checkpoint_copy) {
  const std::filesystem::path path = checkpoint_in(shared.folder);
  Recovered recovered;
  if (!checkpoint_copy.empty()) {
    ByteReader reader(checkpoint_copy);
    recovered.publication_version = reader.sized();
    real_file_system().replace_file(path, reader.rest());
  }
  recovered.scheme = recover_scheme(path, shared.queue);
  const FrameHeader first = shared.queue.read(kLiveLane, shared.queue.state(kLiveLane)->first)->next().value().header();
  const FrameNumber saved = load_checkpoint(path).value_or(Checkpoint()).position.frame;
  recovered.is_exact = first.number <= saved || first.scheme_frame < saved;
  return recovered;
}

// Nothing if the frames are of no use.
std::optional<Recovered> try_to_recover(OriginShared& shared, const RecoveryProgress& recovery,
                                        const std::string& identity) {
  if (recovery.chosen_child.empty()) return std::nullopt;
  try {
    Recovered recovered = recover(shared, recovery.checkpoint_copy);
    if (recovered.scheme.source_identity == identity) return recovered;
    log::warning("{} holds the stream of another database, so a new stream begins", recovery.chosen_child);
  } catch (const Error& flaw) {
    log::debug("{}", flaw.what());
    log::warning("{} does not hold the stream's scheme, so a new stream begins", recovery.chosen_child);
  }
  return std::nullopt;
}

}  // namespace

void leave_checkpoint_copy(OriginShared& shared, FrameNumber frame, std::string_view checkpoint) {
  std::string checkpoint_copy;
  put_sized(checkpoint_copy, SourceNotes(shared.folder).publication_version());
  shared.node.leave_checkpoint_copy(shared.stream, frame, checkpoint_copy.append(checkpoint));
}

bool recover_from_children(OriginShared& shared, pg::Connection& source, const std::stop_token& stop) {
  const std::optional<Slot> slot = find_slot(source, shared.slot);
  if (!slot || shared.live.has_lane()) return false;
  const std::string identity = source_identity(source);
  const std::string publication = publication_version(source, shared.slot);
  shared.live.set_recovering();
  const RecoveryProgress recovery = await_recovery(shared, slot->confirmed, stop);
  std::optional<Recovered> recovered = try_to_recover(shared, recovery, identity);
  if (!recovered) {
    shared.queue.start_over();
    shared.node.end_recovery(shared.stream);
    return false;
  }

  const SourceNotes notes(shared.folder);
  notes.forget_gaps();
  notes.set_publication_version(recovered->publication_version.empty() ? publication : recovered->publication_version);
  FrameHeader next = header_after(shared.queue.newest(kLiveLane).value());
  const Lsn end = to_lsn(next.source_position);
  std::vector<Event> events;
  if (end < slot->confirmed || !recovered->is_exact) {
    SchemeChange reload = recovered->scheme.mark_all_stale();
    if (!recovered->is_exact) reload.stale.push_back(StreamScheme::kUnknownTables);
    events.emplace_back(std::move(reload));
    shared.status.remember(
        end < slot->confirmed
            ? fmt::format("there is a gap from {} to {} of the source's log, which only the lost queue held, so every "
                          "sink loads its tables again",
                          lsn_text(end), lsn_text(slot->confirmed))
            : "there is a gap in the scheme that the children kept, so every sink loads its tables again");
  }
  if (end < slot->confirmed) next.source_position = to_source_position(slot->confirmed);

  const Epoch epoch = epoch_after_recovery(next.epoch);
  const EpochStart start{.source_identity = identity, .source_ids = recovered->scheme.source_ids};
  shared.live.fork(std::move(recovered->scheme), next, epoch, start, events);
  shared.node.end_recovery(shared.stream);
  log::info("recovered the stream from {} up to frame {}, and goes on in epoch {:x}", recovery.chosen_child,
            next.number, epoch);
  return true;
}

}  // namespace fanlog
