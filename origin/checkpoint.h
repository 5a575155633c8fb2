#pragma once

#include <filesystem>

#include "origin/stream_scheme.h"
#include "relay/queue/stream_queue.h"

// A checkpoint is the stream's scheme before some frame, so that the queue need not keep the events that made it.
namespace fanlog {

// All frames before `position` must be synced.
void save_checkpoint(const std::filesystem::path& path, const StreamScheme& scheme, const Position& position);

// The checkpoint, and on top of it the events of the transactions that the live lane has completed since.
StreamScheme recover_scheme(const std::filesystem::path& path, StreamQueue& queue);

}  // namespace fanlog
