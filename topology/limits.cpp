#include "topology/limits.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "support/error.h"
#include "topology/topology.h"

namespace fanlog {
namespace {

class TierCounter {
 public:
  explicit TierCounter(const Topology& topology) : topology_(topology) {}

  // `below` is the number of links from the node at which the count began. It bounds the recursion, also in a cycle.
  size_t tiers_above(const NodeSpec& node, const std::string& stream, size_t below) {
    const auto parents = node.parents.find(stream);
    if (parents == node.parents.end()) return 0;
    const Key key(node.name, stream);
    if (const auto known = tiers_.find(key); known != tiers_.end()) return known->second;
    if (below > kMaxTiers) refuse(stream);
    size_t tiers = 0;
    for (const std::string& name : parents->second) {
      const NodeSpec* parent = topology_.find(name);
      if (parent != nullptr) tiers = std::max(tiers, 1 + tiers_above(*parent, stream, below + 1));
    }
    if (tiers > kMaxTiers) refuse(stream);
    return tiers_[key] = tiers;
  }

 private:
  using Key = std::pair<std::string_view, std::string_view>;

  [[noreturn]] static void refuse(const std::string& stream) {
    throw UsageError("the stream {} passes through more than {} tiers. Give its nodes parents nearer the origin.",
                     stream, kMaxTiers);
  }

  const Topology& topology_;
  std::map<Key, size_t> tiers_;
};

}  // namespace

void require_within_limits(const Topology& topology) {
  if (topology.nodes.size() > kMaxNodes) throw UsageError("a topology holds at most {} nodes. Split it.", kMaxNodes);
  TierCounter counter(topology);
  for (const auto& [name, node] : topology.nodes) {
    for (const auto& entry : node.parents) counter.tiers_above(node, entry.first, 0);
  }
}

}  // namespace fanlog
