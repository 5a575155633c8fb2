#pragma once

#include <filesystem>
#include <optional>

#include "origin/stream/stream_scheme.h"
#include "relay/queue/stream_queue.h"
#include "support/runtime/file_system.h"
#include "support/runtime/runtime.h"

// A checkpoint is the stream's scheme before some frame, so that the queue need not keep the events that made it.
namespace fanlog {

struct Checkpoint {
  StreamScheme scheme;
  Position position;
};

inline std::filesystem::path checkpoint_in(const std::filesystem::path& folder) { return folder / "scheme.checkpoint"; }

// While a transaction that has changed the scheme is open, this second checkpoint holds the scheme with its events so
// far. It counts only if that transaction commits.
inline std::filesystem::path uncommitted_checkpoint_of(const std::filesystem::path& path) {
  return path.native() + ".uncommitted";
}

// Nothing if there is none. Throws an Error if it is damaged.
std::optional<Checkpoint> load_checkpoint(const std::filesystem::path& path, FileSystem& disk = runtime().disk());

// All frames before `position` must be synced. No power cut undoes it once it returns, so those frames may then be
// deleted. Returns the file's bytes.
std::string save_checkpoint(const std::filesystem::path& path, const StreamScheme& scheme, const Position& position,
                            FileSystem& disk = runtime().disk());

// The checkpoint, and on top of it the events of the transactions that the live lane has completed since. It reads
// no frame before `oldest`. `key` is the origin's, and opens the events of which sinks got masked versions.
StreamScheme recover_scheme(const std::filesystem::path& path, StreamQueue& queue, FrameNumber oldest,
                            const SecretKey* key = nullptr);

}  // namespace fanlog
