#pragma once

#include "tests/simulation/tree/run.h"

namespace fanlog::test {

// Tests the queue and the link by themselves. Stand-ins for capture and apply write made-up frames and check each byte.
Scenario frames_scenario();

}  // namespace fanlog::test
