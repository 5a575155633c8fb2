#pragma once

#include <optional>
#include <string>

#include "scheme/definition.h"
#include "tools/fanlog/client/cluster_client.h"

namespace fanlog {

// The source's definitions as an origin's stream has them. It returns nothing if the origin is silent or has none yet.
std::optional<Catalog> running_catalog(ClusterClient& client, const std::string& origin);

}  // namespace fanlog
