#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sink/target/conflicts.h"
#include "tools/fanlog/client/cluster_client.h"

namespace fanlog {

// Fetches the conflicts of some sinks. A running sink is asked. One that is silent, or cannot be asked for lack of the
// operator's key, has its target read directly if its folder is on this host.
class ConflictClient {
 public:
  // Each sink that answers keeps a link open, so there should be no more than this.
  static constexpr size_t kMostSinks = 32;

  // Finds out which of the sinks answer. `file` must outlive this object.
  ConflictClient(const TopologyFile& file, const std::vector<std::string>& sinks);

  // Returns the conflicts after that number. Throws an Error if the sink's target cannot be read.
  ConflictPage read(const std::string& sink, uint64_t after);

 private:
  ControlRequest request_for(uint64_t after) const;
  ConflictPage fetch(const std::string& sink, ControlRequest request);

  const TopologyFile& file_;
  std::optional<ClusterClient> client_;
  // Why there is no client.
  std::string no_key_;
  // All sinks were asked for their first page with this.
  ControlRequest first_request_;
  std::map<std::string, Answer> answering_;
};

}  // namespace fanlog
