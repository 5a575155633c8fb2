#include "topology/file.h"

#include <algorithm>
#include <cctype>
#include <climits>
#include <set>

#include "support/formats.h"
#include "support/runtime/file_system.h"
#include "support/text/text.h"
#include "topology/document.h"
#include "topology/keys.h"
#include "topology/masks.h"
#include "topology/names.h"
#include "topology/settings/database.h"
#include "topology/settings/parents.h"
#include "topology/settings/templates.h"
#include "topology/settings/variables.h"

namespace fanlog {
namespace {

namespace fs = std::filesystem;
using Drafts = std::map<std::string, NodeDraft>;

std::optional<Role> role_named(std::string_view word) {
  for (const Role role : {Role::Origin, Role::Relay, Role::Sink}) {
    if (word == to_string(role)) return role;
  }
  return std::nullopt;
}

fs::path read_folder(const Setting& setting, const fs::path& base) {
  const std::string& text = setting.as_text(R"("/var/lib/fanlog")");
  if (text.starts_with("~/")) setting.refuse("~ is not expanded. Write ${{HOME}} in its place.");
  try {
    const std::string folder = expand_variables(text);
    if (folder.size() >= PATH_MAX) throw UsageError("`{}` is longer than a path can be.", setting.key);
    return (base / folder).lexically_normal();
  } catch (const UsageError& failure) {
    setting.refuse("{}", failure.what());
  }
}

// Reads all but the nodes, and returns [defaults] if it is there.
const Setting* read_top_level(const Setting& root, TopologyFile& file) {
  const fs::path base = file.path.parent_path();
  file.data_dir = base / "data";
  file.keys_dir = base / "keys";
  const Setting* defaults = nullptr;
  for (const Setting& setting : root.items) {
    if (setting.key == "data_dir") {
      file.data_dir = read_folder(setting, base);
    } else if (setting.key == "keys_dir") {
      file.keys_dir = read_folder(setting, base);
    } else if (setting.key == "defaults") {
      check_defaults(setting, *file.kinds);
      defaults = &setting;
    } else if (!role_named(setting.key)) {
      setting.refuse(
          "unknown {} {}. {}", setting.type == Setting::Type::Section ? "section" : "top-level key", shown(setting.key),
          suggestion(setting.key, {"data_dir", "keys_dir", "defaults", "template", "origin", "relay", "sink"}));
    }
  }
  return defaults;
}

// A misspelt name in a rule would let through the very rows and columns that the rule is to hold back.
// `warned` has the places that have a warning, so that a template's rule gets only one.
void warn_of_idle_rules(const NodeDraft& node, std::set<std::string>& warned, std::vector<std::string>& warnings) {
  std::set<std::string_view> names;
  std::vector<std::string_view> patterns;
  for (const std::string& pattern : node.spec.rules.tables) {
    names.insert(pattern);
    if (pattern.find('*') != std::string::npos) patterns.emplace_back(pattern);
  }
  for (const Setting& setting : node.section->items) {
    if (setting.key != "table" || names.empty()) continue;
    for (const Setting& table : setting.items) {
      const auto matches = [&](std::string_view pattern) { return glob_matches(pattern, table.key); };
      if (names.contains(table.key) || std::any_of(patterns.begin(), patterns.end(), matches)) continue;
      if (!warned.insert(table.place).second && !table.inheritor.empty()) continue;
      warnings.push_back(fmt::format("{}: {} has a rule for {}, which its `tables` do not list. Check the spelling.",
                                     table.place, node.spec.name, shown(table.key)));
    }
  }
}

// The marks that decomposed text puts after Latin, Greek and Cyrillic letters (U+0300 to U+033F) and after kana.
bool has_combining_mark(std::string_view text) {
  return text.find('\xcc') != std::string_view::npos || text.find("\u3099") != std::string_view::npos ||
         text.find("\u309a") != std::string_view::npos;
}

// Text that was copied from a PDF or a macOS file name looks like the database's, and does not match it.
void warn_of_decomposed_text(const Setting& setting, std::vector<std::string>& warnings) {
  const std::string warning = setting.place +
                              ": an accent here is a character of its own (Unicode NFD). Names and values are compared "
                              "byte by byte, so type the letter again unless the source spells it so too.";
  const bool is_new = warnings.empty() || warnings.back() != warning;
  if (is_new && (has_combining_mark(setting.key) || has_combining_mark(setting.text))) warnings.push_back(warning);
  for (const Setting& item : setting.items) warn_of_decomposed_text(item, warnings);
}

Drafts read_nodes(const Setting& root, const Setting* defaults, TopologyFile& file) {
  Drafts nodes;
  std::set<std::string> warned;
  for (const Setting& group : root.items) {
    const auto role = role_named(group.key);
    if (!role) continue;
    for (const Setting& section : group.as_section(fmt::format("[{}.NAME]", group.key))) {
      const auto [entry, is_new] = nodes.emplace(section.key, read_node(*role, section, defaults, *file.kinds));
      if (!is_new) {
        section.refuse("the name {} is taken by the node at {}. Rename one.", section.key,
                       entry->second.section->place);
      }
      if (nodes.size() > kMaxNodes) section.refuse("a file holds at most {} nodes. Split it.", kMaxNodes);
      warn_of_idle_rules(entry->second, warned, file.warnings);
    }
  }
  return nodes;
}

std::string canonical_text(Address address) {
  for (char& letter : address.host) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (address.host == "localhost") address.host = "127.0.0.1";
  return address.text();
}

void refuse_clashes(const Drafts& nodes) {
  std::map<std::string, std::string> addresses;
  std::map<std::string, std::string> claims;
  std::map<SinkId, std::string> ids;
  for (const auto& [name, node] : nodes) {
    for (const Address& address : node.spec.addresses()) {
      const std::string& holder = addresses.emplace(canonical_text(address), name).first->second;
      if (holder != name) {
        node.address->refuse("{} has the address of {} at {}. Give one of them another port.", name, holder,
                             nodes.at(holder).address->place);
      }
    }
    for (const DatabaseKind* kind : node.kinds->of(node.spec.role)) {
      const std::string claim = kind->may_match(node.local.database) ? kind->exclusive_claim(name) : "";
      if (claim.empty()) continue;
      const std::string& holder = claims.emplace(claim, name).first->second;
      if (holder != name) node.section->refuse("{} and {} would share {}. Rename one.", name, holder, claim);
    }
    const std::string& holder = ids.emplace(sink_id(name), name).first->second;
    if (holder != name) {
      node.section->refuse("the names {} and {} happen to have the same id in frames. Rename one.", name, holder);
    }
  }
}

void refuse_writes_to_unwritable_sources(const Drafts& nodes) {
  for (const auto& [name, origin] : nodes) {
    if (origin.spec.role != Role::Origin) continue;
    const DatabaseKind* kind = find_kind(*origin.kinds, Role::Origin, origin.local.database);
    if (kind == nullptr || kind->description.is_writable) continue;
    for (const auto& entry : nodes) {
      const NodeDraft& sink = entry.second;
      if (sink.spec.rules.writes.empty() || sink.spec.stream() != origin.spec.stream()) continue;
      sink.section->refuse("{} has `writes`, which a {} source such as that of {} cannot take. Remove the key.",
                           sink.spec.name, kind->description.name, name);
    }
  }
}

void gather_connector_warnings(const Drafts& nodes, TopologyFile& file) {
  for (const Role role : {Role::Origin, Role::Sink}) {
    for (const DatabaseKind* kind : file.kinds->of(role)) {
      std::vector<const NodeDraft*> own;
      for (const auto& [name, node] : nodes) {
        if (node.spec.role == role && kind->recognises(node.local.database)) own.push_back(&node);
      }
      for (std::string& warning : kind->warn_of(own)) file.warnings.push_back(std::move(warning));
    }
  }
}

// With too few keepers, the source would keep its log, and its commits would wait, for ever.
void refuse_too_few_keepers(const Topology& topology, const Drafts& nodes) {
  for (const std::string& origin : topology.origins()) {
    const size_t possible = 1 + topology.keepers_of(topology.node(origin).stream()).size();
    if (topology.node(origin).copies <= possible) continue;
    nodes.at(origin).section->refuse(
        "{0} asks for {1} copies, and its tree can hold only {2}. Add a relay with from = \"{0}\", or lower `copies`. "
        "A sink counts only if no rule keeps rows or columns from it.",
        origin, topology.node(origin).copies, possible);
  }
}

void refuse_mask_bypasses(const Topology& topology, const Drafts& nodes) {
  if (document_format(topology) == kOldestTopologyFormat) return;
  for (const auto& [name, node] : topology.nodes) {
    if (node.role != Role::Sink) continue;
    for (const std::string& parent : node.parents.at(node.stream())) {
      const std::string bypass = mask_bypass(topology, name, parent, node.stream());
      if (!bypass.empty()) nodes.at(name).section->refuse("{}", bypass);
    }
  }
}

// Links tell nodes apart by their keys.
void read_public_keys(TopologyFile& file) {
  std::map<Bytes32, std::string> owners;
  const auto read = [&](const std::string& name) {
    const auto key = read_public_key(file.keys_dir, name);
    if (key && !owners.emplace(key->bytes, name).second) {
      throw UsageError(
          "{0}.pub and {1}.pub in {2} are the same key. Remove {0}.pub and {0}.key, and run `fanlog keys`.", name,
          owners.at(key->bytes), file.keys_dir.string());
    }
    return key;
  };
  file.topology.operator_key = read(kOperator);
  for (auto& [name, spec] : file.topology.nodes) spec.key = read(name);
}

}  // namespace

std::string TopologyFile::database_of(const std::string& name) const {
  const Role role = topology.node(name).role;
  if (role == Role::Relay) throw UsageError("{} is a relay, and has no database. Name an origin or a sink.", name);
  try {
    return resolve_database(*kinds, role, local.at(name).database, path.parent_path());
  } catch (UsageError& failure) {
    failure.add_context(
        fmt::format("{}: the {} of {}", path.string(), role == Role::Origin ? "source" : "target", name));
    throw;
  }
}

TopologyFile read_topology_file(const fs::path& path, const DatabaseKinds& kinds) {
  const auto text = read_small_file(path, kMaxTopologyFileBytes);
  if (!text) {
    throw UsageError("there is no topology file {}. Name one with -c FILE, or write one with `fanlog init`.",
                     path.string());
  }
  return parse_topology_file(*text, path, kinds);
}

TopologyFile parse_topology_file(std::string_view text, const fs::path& path, const DatabaseKinds& kinds) {
  Setting root = parse_settings(text, path.string());
  TopologyFile file{.path = fs::absolute(path).lexically_normal(), .kinds = &kinds};
  if (has_combining_mark(text)) warn_of_decomposed_text(root, file.warnings);
  apply_templates(root, kinds, file.warnings);
  const Setting* defaults = read_top_level(root, file);
  Drafts nodes = read_nodes(root, defaults, file);
  if (nodes.empty()) root.refuse("the file has no nodes. Start with [origin.NAME], its `address` and its `source`.");
  refuse_clashes(nodes);
  resolve_parents(nodes);
  refuse_writes_to_unwritable_sources(nodes);
  gather_connector_warnings(nodes, file);
  for (auto& [name, node] : nodes) {
    file.topology.nodes.emplace(name, std::move(node.spec));
    file.local.emplace(name, std::move(node.local));
  }
  read_public_keys(file);
  try {
    require_signable(file.topology);
  } catch (UsageError& excess) {
    excess.add_context(path.string());
    throw;
  }
  refuse_too_few_keepers(file.topology, nodes);
  refuse_mask_bypasses(file.topology, nodes);
  return file;
}

}  // namespace fanlog
