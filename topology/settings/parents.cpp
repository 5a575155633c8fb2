#include "topology/settings/parents.h"

#include <algorithm>
#include <set>

#include "support/text/text.h"
#include "topology/names.h"

namespace fanlog {
namespace {

class ParentResolver {
 public:
  explicit ParentResolver(std::map<std::string, NodeDraft>& nodes) : nodes_(nodes) {}

  void resolve() {
    for (auto& entry : nodes_) note_stream(entry.second);
    for (auto& entry : nodes_) find_streams(entry.second);
    for (const auto& [name, node] : nodes_) {
      for (const auto& entry : node.spec.parents) follow_to_origin(node, entry.first);
    }
    for (const auto& [name, node] : nodes_) check_links(node);
  }

 private:
  void note_stream(NodeDraft& node) {
    if (node.spec.role != Role::Origin) return;
    if (node.spec.parents.empty()) node.spec.parents[node.spec.name] = {};
    const auto [entry, is_new] = origins_.emplace(node.spec.stream(), node.spec.name);
    if (is_new) return;
    node.section->refuse("{} and {} would both write the stream {}. Give one another name or `stream`.", entry->second,
                         node.spec.name, entry->first);
  }

  std::vector<std::string> names_where(bool (*suits)(const NodeSpec&)) const {
    std::vector<std::string> names;
    for (const auto& [name, node] : nodes_) {
      if (suits(node.spec)) names.push_back(name);
    }
    return names;
  }

  std::vector<std::string> read_parents(const Setting& setting) const {
    std::vector<std::string> parents = setting.as_texts(R"("hq" or ["eu", "us"])");
    if (parents.empty()) setting.refuse("the list of parents is empty. Name an origin or a relay.");
    for (const std::string& parent : parents) {
      const auto found = nodes_.find(parent);
      if (found == nodes_.end()) {
        setting.refuse("there is no node {} to be a parent. {}", shown(parent),
                       suggestion(parent, names_where([](const NodeSpec& spec) {
                                    return spec.address || spec.role != Role::Sink;
                                  })));
      }
      if (std::count(parents.begin(), parents.end(), parent) > 1) {
        setting.refuse("the parent {} is listed twice. Remove one.", parent);
      }
    }
    return parents;
  }

  void read_named_streams(NodeDraft& node) const {
    const Setting& from = *node.from;
    if (from.items.empty()) from.refuse("`from` is empty. Name an origin or a relay.");
    if (node.spec.role == Role::Sink && from.items.size() > 1) {
      from.refuse("a sink applies one stream. Write one sink for each stream; they may share a target.");
    }
    for (const Setting& stream : from.items) {
      if (!origins_.contains(stream.key)) {
        std::vector<std::string> origins;
        for (const auto& entry : origins_) origins.push_back(entry.first);
        stream.refuse("there is no stream {}: a stream has its origin's name. {}", shown(stream.key),
                      suggestion(stream.key, origins));
      }
      node.spec.parents[stream.key] = read_parents(stream);
    }
  }

  // The stream is the only one that all of the parents carry.
  void infer_stream(NodeDraft& node) {
    const std::vector<std::string> parents = read_parents(*node.from);
    std::map<std::string, size_t> carriers;
    enter(node);
    for (const std::string& parent : parents) {
      find_streams(nodes_.at(parent));
      for (const auto& entry : nodes_.at(parent).spec.parents) ++carriers[entry.first];
    }
    path_.pop_back();
    std::vector<std::string> shared;
    for (const auto& [stream, count] : carriers) {
      if (count == parents.size()) shared.push_back(stream);
    }
    if (shared.empty()) {
      node.from->refuse(
          "the parents {} share no stream. A list gives other ways to one stream; a relay takes several streams with "
          "from = {{ STREAM = \"PARENT\", OTHER = \"PARENT\" }}.",
          join(parents, ", "));
    }
    if (shared.size() > 1) {
      node.from->refuse("the stream is ambiguous: it may be {}. Name it, as in from = {{ {} = [\"{}\"] }}.",
                        join(shared, " or "), shared.front(), join(parents, "\", \""));
    }
    node.spec.parents[shared.front()] = parents;
  }

  void find_streams(NodeDraft& node) {
    if (!node.spec.parents.empty()) return;
    if (node.from->type == Setting::Type::Section) {
      read_named_streams(node);
    } else {
      infer_stream(node);
    }
  }

  void follow_to_origin(const NodeDraft& node, const std::string& stream) {
    if (followed_.contains({node.spec.name, stream})) return;
    enter(node);
    for (const std::string& name : node.spec.parents.at(stream)) {
      const NodeDraft& parent = nodes_.at(name);
      if (!parent.spec.parents.contains(stream)) {
        node.from->refuse("the parent {0} does not carry the stream {1}. Choose one that does, such as {2} itself.",
                          name, stream, origins_.at(stream));
      }
      follow_to_origin(parent, stream);
    }
    path_.pop_back();
    followed_.emplace(node.spec.name, stream);
  }

  // One end of each link dials the other, and commands reach an origin with no address through a child.
  void check_links(const NodeDraft& node) const {
    if (node.spec.address) return;
    const std::string& name = node.spec.name;
    for (const auto& [stream, parents] : node.spec.parents) {
      for (const std::string& parent : parents) {
        if (nodes_.at(parent).spec.address) continue;
        node.from->refuse(
            "the parent {0} has no address, and {1} has none that {0} could dial. Add address = "
            "\"HOST:PORT\" to one of them.",
            parent, name);
      }
    }
    const auto carries_it = [&](const auto& other) {
      return other.first != name && other.second.spec.parents.contains(node.spec.stream());
    };
    if (node.spec.role == Role::Origin && std::none_of(nodes_.begin(), nodes_.end(), carries_it)) {
      node.section->refuse("{} has no address and no child, so nothing can reach it. Add address = \"HOST:PORT\".",
                           name);
    }
  }

  void enter(const NodeDraft& node) {
    const auto first = std::find(path_.begin(), path_.end(), node.spec.name);
    if (first != path_.end()) {
      node.from->refuse("the parents form a cycle: {} from {}. Point one of them at a node nearer the origin.",
                        join({first, path_.end()}, " from "), node.spec.name);
    }
    if (path_.size() > kMaxTiers) {
      node.from->refuse("{} is more than {} tiers from its origin. Give it a nearer parent.", path_.front(), kMaxTiers);
    }
    path_.push_back(node.spec.name);
  }

  std::map<std::string, NodeDraft>& nodes_;
  // The origin of each stream.
  std::map<std::string, std::string> origins_;
  // The way from a node up through the parents that are being looked at.
  std::vector<std::string> path_;
  std::set<std::pair<std::string, std::string>> followed_;
};

}  // namespace

void resolve_parents(std::map<std::string, NodeDraft>& nodes) { ParentResolver(nodes).resolve(); }

}  // namespace fanlog
