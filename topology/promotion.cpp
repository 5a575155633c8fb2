#include "topology/promotion.h"

#include <algorithm>
#include <set>
#include <utility>

#include "support/error.h"
#include "support/text/text.h"
#include "topology/document.h"
#include "topology/settings/node_settings.h"
#include "topology/settings/setting.h"

namespace fanlog {
namespace {

using Names = std::vector<std::string>;
using ParentsByNode = std::map<std::string, Names>;

void add_once(Names& names, const std::string& name) {
  if (std::count(names.begin(), names.end(), name) == 0) names.push_back(name);
}

// The sink and its ancestors, the nearest first.
Names line_of(const Topology& topology, const NodeSpec& sink) {
  Names line{sink.name};
  for (size_t next = 0; next < line.size(); ++next) {
    for (const std::string& parent : topology.node(line[next]).parents.at(sink.stream())) add_once(line, parent);
  }
  return line;
}

std::string foster_parent(const Topology& topology, const NodeSpec& orphan, const Names& line) {
  for (const std::string& name : line) {
    const NodeSpec& node = topology.node(name);
    if (node.role != Role::Origin && (node.address || orphan.address)) return name;
  }
  throw UsageError("{0} needs a new parent, and could not dial {1}. Give {1} an `address`, and start it again.",
                   orphan.name, line.front());
}

// Lists only the nodes whose parents change.
ParentsByNode new_parents(const Topology& topology, const NodeSpec& sink, bool forced) {
  const std::string& stream = sink.stream();
  const Names line = line_of(topology, sink);
  ParentsByNode parents{{sink.name, {}}};
  for (const std::string& name : line) {
    for (const std::string& parent : topology.node(name).parents.at(stream)) parents[parent].push_back(name);
  }
  if (!forced) return parents;
  const std::string& origin = topology.origin_of(stream).name;
  for (const std::string& child : topology.children(origin, stream)) {
    if (parents.contains(child)) continue;
    const NodeSpec& orphan = topology.node(child);
    for (const std::string& parent : orphan.parents.at(stream)) {
      add_once(parents[child], parent == origin ? foster_parent(topology, orphan, line) : parent);
    }
  }
  return parents;
}

std::string spell_parents(const Names& parents) {
  const std::string list = '"' + join(parents, "\", \"") + '"';
  return parents.size() == 1 ? list : '[' + list + ']';
}

std::string from_line(const std::map<std::string, Names>& parents, bool names_streams) {
  if (!names_streams) return "from = " + spell_parents(parents.begin()->second) + '\n';
  Names entries;
  for (const auto& [stream, names] : parents) entries.push_back(stream + " = " + spell_parents(names));
  return "from = { " + join(entries, ", ") + " }\n";
}

// Changes whole lines, each known by the number that it had at first.
class Editor {
 public:
  Editor(const std::string& text, const std::string& file_name) : root_(parse_settings(text, file_name)) {
    for (size_t start = 0; start < text.size();) {
      const size_t end = std::min(text.find('\n', start), text.size());
      lines_.push_back(text.substr(start, end - start) + '\n');
      start = end + 1;
    }
    additions_.resize(lines_.size());
  }

  const Setting& section_of(const NodeSpec& node) const {
    return *item(*item(root_, std::string(to_string(node.role))), node.name);
  }

  static const Setting* item(const Setting& section, const std::string& key) {
    const auto found = std::find_if(section.items.begin(), section.items.end(),
                                    [&](const Setting& setting) { return setting.key == key; });
    return found == section.items.end() ? nullptr : &*found;
  }

  void replace_word(const Setting& setting, std::string_view word, std::string_view other) {
    std::string& line = lines_.at(setting.first_line - 1);
    if (const size_t at = line.find(word); at != std::string::npos) line.replace(at, word.size(), other);
  }

  // Changes the start of each section's header that has it, and says whether there was one.
  bool replace_headers(const std::string& start, const std::string& other) {
    bool found = false;
    for (std::string& line : lines_) {
      const size_t indent = line.find_first_not_of(" \t");
      if (indent == std::string::npos || line.compare(indent, start.size(), start) != 0) continue;
      line.replace(indent, start.size(), other);
      found = true;
    }
    return found;
  }

  std::string cut(const Setting& setting) {
    std::string taken;
    for (size_t line = setting.first_line; line <= setting.last_line; ++line) {
      taken += std::exchange(lines_.at(line - 1), "");
    }
    return taken;
  }

  // Adds lines below the section's last key.
  void add(const Setting& section, const std::string& lines) {
    size_t last = section.first_line;
    for (const Setting& setting : section.items) {
      if (setting.type != Setting::Type::Section) last = std::max(last, setting.last_line);
    }
    additions_.at(last - 1) += lines;
  }

  void set(const Setting& section, const std::string& key, const std::string& line) {
    const Setting* setting = item(section, key);
    if (setting == nullptr) return add(section, line);
    cut(*setting);
    lines_.at(setting->first_line - 1) = line;
  }

  std::string text() const {
    std::string text;
    for (size_t i = 0; i < lines_.size(); ++i) text += lines_[i] + additions_[i];
    return text;
  }

 private:
  Setting root_;
  Names lines_;
  Names additions_;
};

// The rules of tables are sections of their own, or keys in the sink's section.
void pass_table_rules_on(Editor& editor, const Setting& rules, const NodeSpec& sink, const NodeSpec& successor) {
  if (editor.replace_headers("[sink." + sink.name + ".table", "[sink." + successor.name + ".table")) return;
  for (const Setting& table : rules.items) {
    for (const Setting& rule : table.items) editor.add(editor.section_of(successor), editor.cut(rule));
  }
}

// A node keeps its database and what suits any role. The other keys go with the role.
void pass_role_on(Editor& editor, const NodeSpec& node, const NodeSpec& successor) {
  const Setting& section = editor.section_of(node);
  editor.replace_word(section, to_string(node.role), to_string(successor.role));
  for (const Setting& setting : section.items) {
    if (setting.key == "source" || setting.key == "target") {
      editor.replace_word(setting, setting.key, setting.key == "source" ? "target" : "source");
    } else if (setting.key == "from" || setting.key == "stream") {
      editor.cut(setting);
    } else if (setting.key == "table") {
      pass_table_rules_on(editor, setting, node, successor);
    } else if (!suits_every_role(setting.key) && setting.key != "template" && setting.key != "vars") {
      editor.add(editor.section_of(successor), editor.cut(setting));
    }
  }
}

// Says what is wrong with the edited text, or nothing if it parses to the intended topology.
std::string flaw_in(const std::string& text, const TopologyFile& file, const std::string& stream,
                    const ParentsByNode& parents) {
  try {
    const Topology read = parse_topology_file(text, file.path, *file.kinds).topology;
    const bool is_right = read.nodes.size() == file.topology.nodes.size() &&
                          std::all_of(parents.begin(), parents.end(), [&](const auto& entry) {
                            const auto& streams = read.node(entry.first).parents;
                            return streams.contains(stream) && streams.at(stream) == entry.second;
                          });
    return is_right ? "" : "The parents would be wrong.";
  } catch (const UsageError& flaw) {
    return flaw.what();
  }
}

}  // namespace

bool keeps_everything(const Topology& topology, const std::string& sink) {
  const NodeSpec& spec = topology.node(sink);
  const Rules& rules = spec.rules;
  const Rules& captured = topology.origin_of(spec.stream()).rules;
  const bool narrows = (!rules.tables.empty() && rules.tables != captured.tables) ||
                       (!rules.exclude.empty() && rules.exclude != captured.exclude);
  const bool changes_tables = std::ranges::any_of(rules.table_rules, [](const auto& entry) {
    return entry.second != TableRule{.counters = entry.second.counters};
  });
  return !narrows && !changes_tables && rules.rename_schemas.empty();
}

void require_promotable(const Topology& topology, const std::string& sink) {
  const NodeSpec& spec = topology.node(sink);
  if (spec.role != Role::Sink) throw UsageError("{} is not a sink. `fanlog status` lists the sinks.", sink);
  if (!keeps_everything(topology, sink)) {
    throw UsageError(
        "{} is filtered: its rules leave out, mask or rename tables, rows or columns, so its database cannot be the "
        "source. "
        "Promote a sink without rules.",
        sink);
  }
  if (spec.delay.count() != 0 || spec.pause) {
    throw UsageError("{} is delayed or paused, so it would not catch up. Undo that, or promote another sink.", sink);
  }
}

std::string promoted_text(const std::string& text, const TopologyFile& file, const std::string& sink, bool forced) {
  const NodeSpec& successor = file.topology.node(sink);
  const std::string& stream = successor.stream();
  const NodeSpec& origin = file.topology.origin_of(stream);
  const ParentsByNode parents = new_parents(file.topology, successor, forced);

  Editor editor(text, file.path.string());
  if (stream != sink) editor.add(editor.section_of(successor), fmt::format("stream = \"{}\"\n", stream));
  for (const auto& [name, names] : parents) {
    if (name == sink) continue;
    const NodeSpec& node = file.topology.node(name);
    std::map<std::string, Names> all = node.parents;
    all[stream] = names;
    editor.set(editor.section_of(node), "from", from_line(all, file.topology.streams().size() > 1));
  }
  pass_role_on(editor, origin, successor);
  pass_role_on(editor, successor, origin);

  std::string edited = editor.text();
  if (const std::string flaw = flaw_in(edited, file, stream, parents); !flaw.empty()) {
    throw UsageError(
        "cannot rewrite {}. Give each node a section such as [sink.{}], with one key a line, and spell out there what "
        "the sink and its origin take from templates. As it is, the result would be refused: {}",
        file.path.string(), sink, flaw);
  }
  return edited;
}

Topology promoted_version(const Topology& running, const Topology& wanted, const std::string& sink, Epoch epoch,
                          bool forced) {
  const std::string& stream = running.node(sink).stream();
  const NodeSpec& origin = running.origin_of(stream);

  Topology swapped = running;
  NodeSpec& successor = swapped.nodes.at(sink);
  successor.role = Role::Origin;
  successor.predecessors = origin.predecessors;
  successor.predecessors.insert(successor.predecessors.begin(), {origin.name, origin.former_keys, epoch, forced});
  if (origin.key) successor.predecessors.front().keys.push_back(*origin.key);
  if (successor.predecessors.size() > kMaxFormerKeys) successor.predecessors.resize(kMaxFormerKeys);
  NodeSpec& deposed = swapped.nodes.at(origin.name);
  deposed.role = Role::Sink;
  deposed.predecessors.clear();
  deposed.former_keys.clear();
  Topology next = next_version(swapped, wanted);

  for (auto& [name, node] : next.nodes) {
    if (!node.parents.contains(stream) || name == sink) continue;
    Names former = node.former_parents[stream];
    const Names& before = running.node(name).parents.at(stream);
    // The successor holds only its own rows of the frames so far, so a node that is behind needs the old origin for
    // them.
    if (std::count(before.begin(), before.end(), origin.name) > 0 && node.parents.at(stream) != before) {
      add_once(former, origin.name);
    }
    if (forced) std::erase(former, origin.name);
    node.former_parents[stream] = former;
    if (former.empty()) node.former_parents.erase(stream);
  }
  return next;
}

}  // namespace fanlog
