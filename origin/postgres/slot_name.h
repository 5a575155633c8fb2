#pragma once

#include <algorithm>
#include <string>

namespace fanlog::pg_source {

// The name of an origin's slot, publication and connections.
inline std::string slot_name(const std::string& origin) {
  std::string name = "fanlog_" + origin;
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
}

}  // namespace fanlog::pg_source
