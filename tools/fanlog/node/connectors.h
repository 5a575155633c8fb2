#pragma once

#include <filesystem>
#include <string>

#include "origin/source_connector.h"
#include "origin/swap/swap_connector.h"
#include "sink/target/target_connector.h"
#include "topology/file.h"

// The registry of the kinds of source and target. No other code outside a connector's folder names one.
namespace fanlog {

const DatabaseKinds& database_kinds();

// Reads a file that may name any kind in the registry. See topology/file.h.
TopologyFile read_topology_file(const std::filesystem::path& path);

// `url` is as `TopologyFile::database_of` returns it. If it is as the file spells it, and begins with a variable, they
// take the first kind that it may be. They throw a UsageError if it can be none.
const SourceConnector& source_connector(const std::string& url);
const TargetConnector& target_connector(const std::string& url);
// Returns null if that kind of database cannot swap roles.
const SwapConnector* swap_connector(const std::string& url);

// Throws a UsageError if a variable in the origin's `source` is not set.
SourceOptions source_options(const TopologyFile& file, const std::string& origin);

}  // namespace fanlog
