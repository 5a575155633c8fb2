#pragma once

#include <string>

#include "relay/node/node_host.h"
#include "sink/sink.h"

namespace fanlog {

// What `play_role` needs of the node's database, in either role that a swap may give it. A relay's has no URL. Throws a
// UsageError if a variable in the node's settings is not set.
SinkOptions options_for_roles(const TopologyFile& file, const std::string& name);

// Runs the node's links on this thread, and its capture or apply beside them, until the links stop. The stored topology
// says which role the node has, as a promotion may be newer than this host's file.
void play_role(NodeHost& host, const TopologyFile& file, const SinkOptions& options);

}  // namespace fanlog
