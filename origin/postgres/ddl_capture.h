#pragma once

#include <cstdint>

#include "origin/source_options.h"
#include "topology/database_kind.h"

// The key `ddl` of the topology file.
namespace fanlog::pg_source {

// How an origin learns of DDL: from triggers where they are allowed, from event triggers, or by polling the catalog.
enum class DdlCapture : uint8_t { Auto, Triggers, Poll };

ConnectorKey ddl_key();
DdlCapture ddl_capture_of(const SourceOptions& options);

}  // namespace fanlog::pg_source
