#include "topology/excerpt.h"

#include <algorithm>

#include "topology/document.h"

namespace fanlog {
namespace {

// A smaller document, of a few dozen nodes, goes whole.
constexpr size_t kLeastExcerptedBytes = size_t{4} << 10U;

template <typename Wanted>
std::string excerpt_of(const Topology& topology, const Wanted& is_wanted) {
  Topology excerpt{.version = topology.version, .operator_key = topology.operator_key};
  for (const auto& [name, node] : topology.nodes) {
    if (node.role == Role::Origin || is_wanted(node)) excerpt.nodes.emplace(name, node);
  }
  return unsigned_document(excerpt);
}

}  // namespace

std::string excerpt_for(const Audience& sinks, const std::string& document, const Topology& topology) {
  if (document.size() < kLeastExcerptedBytes) return document;
  return excerpt_of(topology, [&](const NodeSpec& node) {
    return std::binary_search(sinks.begin(), sinks.end(), sink_id(node.name));
  });
}

Activation activation_after(const Topology& before, const std::string& document) {
  if (document.size() < kLeastExcerptedBytes || before.version == 0) return {document};
  const Topology after = read_document(document);
  const auto differs = [&](const NodeSpec& node) {
    const NodeSpec* earlier = before.find(node.name);
    return earlier == nullptr || *earlier != node;
  };
  Activation activation{.document = excerpt_of(after, differs), .amended_version = before.version};
  for (const auto& [name, node] : before.nodes) {
    if (after.find(name) == nullptr) activation.removed_nodes.push_back(name);
  }
  return activation;
}

std::string document_after(const Topology& before, const Activation& activation) {
  if (activation.amended_version == 0) return activation.document;
  Topology after = read_document(activation.document);
  after.nodes.insert(before.nodes.begin(), before.nodes.end());
  for (const std::string& name : activation.removed_nodes) after.nodes.erase(name);
  return unsigned_document(after);
}

}  // namespace fanlog
