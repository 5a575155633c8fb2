#include "topology/topology.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "support/error.h"
#include "support/text/text.h"
#include "support/text/timestamps.h"
#include "topology/names.h"

namespace fanlog {
namespace {

constexpr size_t kMaxHostLength = 253;

bool is_made_of(std::string_view text, std::string_view letters) {
  return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

std::optional<std::string> parse_host(std::string_view host) {
  if (host.size() > kMaxHostLength) return std::nullopt;
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
    if (!is_made_of(host, "0123456789abcdefABCDEF:.") || host.find(':') == std::string_view::npos) return std::nullopt;
  } else if (!is_made_of(host, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_")) {
    return std::nullopt;
  }
  return std::string(host);
}

bool may_see_all(const Rules& sink, const Rules& origin) {
  const auto holds_back = [](const auto& rule) {
    return rule.second.filters_rows() || !rule.second.exclude_columns.empty() || !rule.second.mask.empty();
  };
  return (sink.tables.empty() || sink.tables == origin.tables) &&
         (sink.exclude.empty() || sink.exclude == origin.exclude) &&
         std::none_of(sink.table_rules.begin(), sink.table_rules.end(), holds_back);
}

}  // namespace

std::string_view to_string(Role role) {
  switch (role) {
    case Role::Origin:
      return "origin";
    case Role::Relay:
      return "relay";
    case Role::Sink:
      return "sink";
  }
  return "node";
}

std::string Address::text() const {
  if (host.find(':') != std::string::npos) return fmt::format("[{}]:{}", host, port);
  return fmt::format("{}:{}", host, port);
}

std::optional<Address> Address::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto name = parse_host(text.substr(0, colon));
  uint16_t number = 0;
  const auto parsed = std::from_chars(text.data() + colon + 1, text.data() + text.size(), number);
  if (!name || parsed.ec != std::errc() || parsed.ptr != text.data() + text.size() || number == 0) return std::nullopt;
  return Address{*name, number};
}

std::string Pause::point() const {
  if (time) return format_timestamp(*time);
  return position ? to_string(*position) : "";
}

std::vector<Address> NodeSpec::addresses() const {
  std::vector<Address> all = spare_addresses;
  if (address) all.insert(all.begin(), *address);
  return all;
}

const NodeSpec* Topology::find(const std::string& name) const {
  const auto found = nodes.find(name);
  return found == nodes.end() ? nullptr : &found->second;
}

const NodeSpec& Topology::node(const std::string& name) const {
  if (const NodeSpec* spec = find(name)) return *spec;
  std::vector<std::string> names;
  names.reserve(nodes.size());
  for (const auto& entry : nodes) names.push_back(entry.first);
  throw UsageError("the topology has no node {}. {}", shown(name), suggestion(name, names));
}

std::vector<std::string> Topology::children(const std::string& name, const std::string& stream) const {
  std::vector<std::string> result;
  for (const auto& [child, spec] : nodes) {
    const auto parents = spec.parents.find(stream);
    if (parents == spec.parents.end()) continue;
    if (std::count(parents->second.begin(), parents->second.end(), name) > 0) result.push_back(child);
  }
  return result;
}

std::vector<std::string> Topology::subtree(const std::string& name, const std::string& stream) const {
  const NodeSpec* top = find(name);
  if (top == nullptr || !top->parents.contains(stream)) return {};
  std::map<std::string_view, std::vector<std::string_view>> children_by_parent;
  for (const auto& [child, spec] : nodes) {
    const auto parents = spec.parents.find(stream);
    if (parents == spec.parents.end()) continue;
    for (const std::string& parent : parents->second) children_by_parent[parent].push_back(child);
  }
  std::vector<std::string> result{name};
  std::set<std::string_view> seen{name};
  for (size_t next = 0; next < result.size(); ++next) {
    const auto found = children_by_parent.find(result[next]);
    if (found == children_by_parent.end()) continue;
    for (const std::string_view child : found->second) {
      if (seen.insert(child).second) result.emplace_back(child);
    }
  }
  return result;
}

Audience Topology::sinks_beneath(const std::string& name, const std::string& stream) const {
  Audience audience;
  for (const std::string& member : subtree(name, stream)) {
    if (nodes.at(member).role == Role::Sink) audience.push_back(sink_id(member));
  }
  std::sort(audience.begin(), audience.end());
  return audience;
}

std::vector<std::string> Topology::sinks_of(const std::string& stream) const {
  std::vector<std::string> result;
  for (const auto& [name, spec] : nodes) {
    if (spec.role == Role::Sink && spec.parents.contains(stream)) result.push_back(name);
  }
  return result;
}

std::vector<std::string> Topology::keepers_of(const std::string& stream) const {
  const NodeSpec* origin = find_origin(stream);
  if (origin == nullptr) return {};
  std::set<std::string> keepers;
  for (uint32_t links = 1; links < origin->copies; ++links) {
    const size_t nearer = keepers.size();
    for (const std::string& name : links == 1 ? std::set{origin->name} : std::set(keepers)) {
      for (const std::string& child : children(name, stream)) {
        if (may_see_all(nodes.at(child).rules, origin->rules)) keepers.insert(child);
      }
    }
    if (keepers.size() == nearer) break;
  }
  const auto may_get_less = [&](const std::string& name) {
    const std::vector<std::string>& parents = nodes.at(name).parents.at(stream);
    return std::any_of(parents.begin(), parents.end(),
                       [&](const std::string& parent) { return parent != origin->name && !keepers.contains(parent); });
  };
  while (std::erase_if(keepers, may_get_less) != 0) continue;
  return {keepers.begin(), keepers.end()};
}

const NodeSpec* Topology::find_origin(const std::string& stream) const {
  const auto writes_it = [&](const NodeSpec& spec) {
    return spec.role == Role::Origin && spec.parents.contains(stream);
  };
  if (const NodeSpec* namesake = find(stream); namesake != nullptr && writes_it(*namesake)) return namesake;
  for (const auto& entry : nodes) {
    if (writes_it(entry.second)) return &entry.second;
  }
  return nullptr;
}

const NodeSpec& Topology::origin_of(const std::string& stream) const {
  if (const NodeSpec* origin = find_origin(stream)) return *origin;
  throw Error("the topology has no stream {}", shown(stream));
}

std::vector<std::string> Topology::streams() const {
  std::vector<std::string> result;
  for (const auto& [name, spec] : nodes) {
    if (spec.role == Role::Origin && !spec.parents.empty()) result.push_back(spec.stream());
  }
  return result;
}

std::vector<std::string> Topology::origins() const {
  std::vector<std::string> result;
  for (const auto& [name, spec] : nodes) {
    if (spec.role == Role::Origin) result.push_back(name);
  }
  return result;
}

std::vector<std::string> Topology::select(const std::vector<std::string>& patterns) const {
  std::set<std::string> chosen;
  for (const std::string& pattern : patterns) {
    if (pattern.find('*') == std::string::npos) {
      chosen.insert(node(pattern).name);
      continue;
    }
    bool matched = false;
    for (const auto& entry : nodes) {
      if (!glob_matches(pattern, entry.first)) continue;
      chosen.insert(entry.first);
      matched = true;
    }
    if (!matched) throw UsageError("no node matches {}. `fanlog status` lists the nodes.", shown(pattern));
  }
  return {chosen.begin(), chosen.end()};
}

}  // namespace fanlog
