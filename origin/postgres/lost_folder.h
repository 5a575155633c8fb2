#pragma once

#include <stop_token>

#include "origin/postgres/shared.h"

namespace fanlog {

// Has the children keep what `recover_from_children` needs beside the frames.
void leave_checkpoint_copy(OriginShared& shared, FrameNumber frame, std::string_view checkpoint);

// For an origin that has a slot and no frames: fetches the stream's tail and scheme from the children, and forks there.
// If changes are missing between that and the slot, every sink loads again. False if no child has this source's stream.
bool recover_from_children(OriginShared& shared, pg::Connection& source, const std::stop_token& stop);

}  // namespace fanlog
