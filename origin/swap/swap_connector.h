#pragma once

#include <memory>
#include <stop_token>

#include "origin/source_options.h"
#include "origin/swap/swap_sessions.h"

namespace fanlog {

// What a swap needs of a kind of database that can be both a source and a target.
struct SwapConnector {
  std::unique_ptr<StandbySession> (*connect_as_standby)(const SourceOptions&, const std::stop_token&);
  void (*tear_down_source)(const SourceOptions&);
  // The source's definitions as of the sink's position. The sink may be running.
  Catalog (*stored_catalog)(const SourceOptions&, const std::stop_token&);
  // Makes the objects that a stopped sink found in its database count as built by it.
  void (*claim_adopted_objects)(const SourceOptions&, const std::stop_token&);
  // Removes the sink's records, and leaves its tables.
  void (*forget_position)(const SourceOptions&);
};

}  // namespace fanlog
