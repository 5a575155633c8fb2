#pragma once

#include "tests/simulation/engines/flaw.h"
#include "tests/simulation/tree/run.h"

namespace fanlog::test {

// Runs the real origin and the real sinks, with all their threads, between a fake source and fake targets.
Scenario engines_scenario(Flaw flaw = Flaw::None);
// The same with writers on the sinks' targets too.
Scenario writes_scenario(Flaw flaw = Flaw::None);

}  // namespace fanlog::test
