#pragma once

#include <string_view>

#include "origin/source_options.h"
#include "topology/topology.h"

namespace fanlog::mysql_source {

constexpr std::string_view kNoZeroLossCommits =
    "zero-loss commits need a PostgreSQL source, as MySQL and MariaDB cannot wait for Fanlog's nodes. Remove `copies`";

// See `SourceConnector::check`.
SourceFindings check_source(const SourceOptions& options, const Topology& topology);

}  // namespace fanlog::mysql_source
