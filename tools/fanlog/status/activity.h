#pragma once

#include <string>
#include <vector>

#include "tools/fanlog/cli/json_values.h"
#include "tools/fanlog/status/rows.h"

// How status shows what a sink's apply is working on and waiting for.
namespace fanlog {

// This is null for any node but a sink that can be reached.
JsonValue activity_json(const StatusRow& row);

// There are lines only while apply is slow or busy.
std::vector<std::string> describe_activity(const StatusRow& row);

}  // namespace fanlog
