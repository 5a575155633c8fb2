#pragma once

#include <string>
#include <vector>

#include "tools/fanlog/commands/commands.h"
#include "topology/file.h"

// The part of `fanlog conflicts` that is about the local commits which a source has refused.
namespace fanlog {

// Prints those of `sinks`, as text or as the members "refused" and "origins" of a JSON object, each after a comma. It
// says whether it could list them all.
bool list_refused_writes(const TopologyFile& file, const std::vector<std::string>& sinks, bool as_json);

// Carries out --retry or --dismiss, and returns the exit status.
int settle_refused_writes(const ConflictsOptions& options);

}  // namespace fanlog
