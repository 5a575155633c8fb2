#pragma once

#include "sink/target/rehearsal.h"

namespace fanlog::pg {

// Neither leaves a trace, nor takes the sink's lock.
Rehearsal rehearse(const TargetOptions& options, const ExpectedLoad& load);
bool knows_sink(const TargetOptions& options);

}  // namespace fanlog::pg
