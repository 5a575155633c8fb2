#include <algorithm>

#include "support/error.h"
#include "topology/document.h"
#include "topology/keys.h"
#include "topology/masks.h"

namespace fanlog {
namespace {

template <typename Item>
bool contains(const std::vector<Item>& items, const Item& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

// What a node has stored belongs to its role and stream, so the name cannot pass to another.
void refuse_new_purpose(const NodeSpec& before, const NodeSpec& after) {
  if (before.role != after.role) {
    throw UsageError(
        "{} cannot change its role from {} to {}. Give the new node a name of its own. Only `fanlog promote` swaps "
        "roles; after it, copy the file that it wrote to every host.",
        after.name, to_string(before.role), to_string(after.role));
  }
  if (after.role == Role::Relay || before.parents.empty() || after.parents.empty()) return;
  const std::string& old_stream = before.parents.begin()->first;
  const std::string& new_stream = after.parents.begin()->first;
  if (old_stream != new_stream && after.role == Role::Origin) {
    throw UsageError("the origin {0} writes the stream {1}, and cannot change to {2}. Write stream = \"{1}\".",
                     after.name, old_stream, new_stream);
  }
  if (old_stream != new_stream) {
    throw UsageError("the sink {} applies the stream {}, and cannot change to {}. Add a sink with another name for it.",
                     after.name, old_stream, new_stream);
  }
}

void carry_keys(const NodeSpec& before, NodeSpec& after) {
  if (!after.key) after.key = before.key;
  after.former_keys = before.former_keys;
  after.predecessors = before.predecessors;
  if (after.role != Role::Origin || !before.key || before.key == after.key) return;
  std::erase(after.former_keys, *after.key);
  after.former_keys.insert(after.former_keys.begin(), *before.key);
  if (after.former_keys.size() > kMaxFormerKeys) after.former_keys.resize(kMaxFormerKeys);
}

// A former parent goes on fetching the rows of the sinks that it served.
bool would_bypass_mask(const Topology& next, const std::string& node, const std::string& parent,
                       const std::string& stream) {
  const std::vector<std::string> beneath = next.subtree(node, stream);
  return std::any_of(beneath.begin(), beneath.end(), [&](const std::string& name) {
    return next.node(name).role == Role::Sink && !mask_bypass(next, name, parent, stream).empty();
  });
}

// The parents that `before` has had for `stream`, newest first, that can still serve it in `next`.
std::vector<std::string> former_parents(const NodeSpec& before, const std::string& stream, const Topology& next) {
  const std::vector<std::string>& present = next.nodes.at(before.name).parents.at(stream);
  std::vector<std::string> kept;
  for (const auto* by_stream : {&before.parents, &before.former_parents}) {
    const auto found = by_stream->find(stream);
    if (found == by_stream->end()) continue;
    for (const std::string& name : found->second) {
      const NodeSpec* parent = next.find(name);
      if (parent == nullptr || !parent->parents.contains(stream)) continue;
      if (!parent->address && !next.nodes.at(before.name).address) continue;
      if (contains(present, name) || contains(kept, name) || kept.size() == kMaxFormerParents) continue;
      if (would_bypass_mask(next, before.name, name, stream)) continue;
      if (!contains(next.subtree(before.name, stream), name)) kept.push_back(name);
    }
  }
  return kept;
}

void refuse_shared_keys(const Topology& next) {
  std::map<Bytes32, std::string> owners;
  if (next.operator_key) owners[next.operator_key->bytes] = kOperator;
  for (const auto& [name, spec] : next.nodes) {
    if (spec.key && !owners.emplace(spec.key->bytes, name).second) {
      throw UsageError("{} and {} would have the same key. Remove the new one's key files, and run `fanlog keys`.",
                       name, owners.at(spec.key->bytes));
    }
  }
}

}  // namespace

Topology next_version(const Topology& running, const Topology& wanted) {
  // The operator's key cannot change, because a node that missed the version with the change could verify no later one.
  if (running.operator_key && wanted.operator_key && running.operator_key != wanted.operator_key) {
    throw UsageError(
        "operator.pub is not the key that the running nodes obey, and this version cannot replace that key. Restore "
        "operator.key and operator.pub.");
  }
  Topology next = wanted;
  next.version = running.version + 1;
  if (!next.operator_key) next.operator_key = running.operator_key;
  for (auto& [name, spec] : next.nodes) {
    spec.former_parents.clear();
    const NodeSpec* before = running.find(name);
    if (before == nullptr) {
      if (spec.role == Role::Origin && running.find_origin(spec.stream()) != nullptr) {
        throw UsageError("the stream {} has an origin already. `fanlog promote` gives it another.", spec.stream());
      }
      if (spec.key) continue;
      throw UsageError("the new node {0} has no public key. Run `fanlog keys {0}`, or copy {0}.pub from its host.",
                       name);
    }
    refuse_new_purpose(*before, spec);
    carry_keys(*before, spec);
    spec.pause = before->pause;
    spec.pause_ordered_at = before->pause_ordered_at;
    for (const auto& entry : spec.parents) {
      std::vector<std::string> former = former_parents(*before, entry.first, next);
      if (!former.empty()) spec.former_parents[entry.first] = std::move(former);
    }
  }
  refuse_shared_keys(next);
  return next;
}

}  // namespace fanlog
