#pragma once

#include "scheme/frames/epoch.h"
#include "scheme/frames/frame.h"
#include "scheme/frames/seal.h"
#include "sink/records.h"
#include "support/error.h"

// The checks that what a sink reads carries on what its target holds.
namespace fanlog {

// What arrives is not what the target was filled from. Only the operator may decide to overwrite it.
using OtherHistory = ErrorOf<ErrorKind::OtherHistory>;

// The stream has gone on without this sink's rows, so only a load can bring the target further.
using Gap = ErrorOf<ErrorKind::Gap>;

// These three throw OtherHistory.
void require_same_stream(Epoch applied, Epoch arriving);
void require_successor(const Progress& read, const Frame& frame);
// A load would overwrite what may be the last copy of commits that a fork has left behind.
void require_winning_branch(const Position& applied, const Fork& fork);

// Throws Gap if a relay has left sections for this sink out of the frame.
void require_cover(const Frame& frame, const Recipient& recipient);

}  // namespace fanlog
