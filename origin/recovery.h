#pragma once

#include <stop_token>
#include <string_view>

#include "origin/source.h"

// An origin that has lost its folder could begin a new stream, but every sink would then have to load again. Its
// children hold the stream's newest frames and a copy of its checkpoint, so it fetches those back and begins a new
// epoch where they end.
//
// This is the capture thread's side, which decides whether to recover, rebuilds the scheme and forks the stream. The
// exchange of messages with the children is in relay/transfer/origin_recovery.h.
namespace fanlog {

// Has the children keep what `recover_from_children` needs beside the frames.
void leave_checkpoint_copy(const OriginContext& origin, const Source& source, FrameNumber frame,
                           std::string_view checkpoint);

// Recovers the stream, if the source remembers this origin and the queue is empty. If the source has forgotten changes
// that no child has, every sink loads again. Returns false if there is no stream of this source to recover.
bool recover_from_children(const OriginContext& origin, const CaptureOutput& output, const Source& source,
                           CaptureSession& session, EpochStart start, const std::stop_token& stop);

}  // namespace fanlog
