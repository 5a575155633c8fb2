#pragma once

#include <string>

#include "scheme/definition.h"
#include "support/crypto.h"
#include "topology/topology.h"

// What several targets make their seeds from.
namespace fanlog::fuzz {

const SecretKey& sample_key();

// public.item, with a column of every kind. The key is the column `int`.
Definition sample_table();

// An origin "hq", a relay, and sinks with and without rules on public.item.
Topology sample_topology();

}  // namespace fanlog::fuzz
