#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "topology/file.h"

// A sink notes its target in its folder, so that `fanlog teardown` finds it once the file no longer has the sink.
namespace fanlog {

struct RememberedTarget {
  std::string stream;
  // It is as the file spelt it, with ${NAME} still in it. It is empty if that held a password, which is never stored.
  std::string target;
};

// The node's folder must exist. A node that is no sink forgets what it had noted.
void remember_target(const TopologyFile& file, const std::string& node);
std::optional<RememberedTarget> recall_target(const std::filesystem::path& folder);

}  // namespace fanlog
