#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheme/writes/refused_write.h"
#include "sink/target/conflicts.h"
#include "tools/fanlog/client/cluster_client.h"

namespace fanlog {

// Fetches the conflicts of some sinks, or the refused writes that an origin has of them. A running node is asked. One
// that is silent, or cannot be asked for lack of the operator's key, has its database read directly if its folder is on
// this host.
class ConflictClient {
 public:
  // Each sink that answers keeps a link open, so there should be no more than this.
  static constexpr size_t kMostSinks = 32;

  // Finds out which of the sinks answer. `file` must outlive this object.
  ConflictClient(const TopologyFile& file, const std::vector<std::string>& sinks);
  // The same for the origin of the sinks.
  ConflictClient(const TopologyFile& file, const std::string& origin, const std::vector<std::string>& sinks);

  // Returns the conflicts after that number. Throws an Error if the sink's target cannot be read.
  ConflictPage read(const std::string& sink, uint64_t after);
  RefusedWritePage read_refused(const std::string& origin, uint64_t after);

 private:
  void ask_first(const std::vector<std::string>& nodes);
  void require_on_this_host(const std::string& node) const;
  ControlRequest request_for(uint64_t after) const;
  std::string fetch(const std::string& node, uint64_t after);

  const TopologyFile& file_;
  // This is empty unless it asks an origin.
  std::vector<std::string> origin_sinks_;
  std::optional<ClusterClient> client_;
  // Why there is no client.
  std::string no_key_;
  // All nodes were asked for their first page with this.
  ControlRequest first_request_;
  std::map<std::string, Answer> answering_;
};

}  // namespace fanlog
