#include "topology/settings/templates.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "support/text/text.h"
#include "support/text/units.h"
#include "topology/limits.h"
#include "topology/names.h"

namespace fanlog {
namespace {

using Values = std::map<std::string, std::string>;

struct Extent {
  size_t settings = 0;
  size_t bytes = 0;
};

// What a section or a list holds. The items of a list have no keys of their own in the file.
Extent extent_within(const Setting& parent) {
  Extent extent;
  for (const Setting& item : parent.items) {
    const Extent within = extent_within(item);
    extent.settings += 1 + within.settings;
    extent.bytes += (parent.type == Setting::Type::List ? 0 : item.key.size()) + item.text.size() + within.bytes;
  }
  return extent;
}

struct Placeholder {
  size_t start;
  size_t end;
  std::string name;
};

// Other braces, as in the array '{{1,2},{3,4}}', are text.
std::optional<Placeholder> next_placeholder(std::string_view text, size_t from) {
  constexpr std::string_view kLetters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-";
  for (size_t start = text.find("{{", from); start != std::string_view::npos; start = text.find("{{", start + 1)) {
    const size_t first = text.find_first_not_of(' ', start + 2);
    const size_t last = text.find_first_not_of(kLetters, first);
    const size_t close = text.find_first_not_of(' ', last);
    if (close == std::string_view::npos || last == first || kLetters.find(text[first]) < 10 ||
        text.substr(close, 2) != "}}")
      continue;
    return Placeholder{start, close + 2, std::string(text.substr(first, last - first))};
  }
  return std::nullopt;
}

void refuse_placeholders(const Setting& setting) {
  if (next_placeholder(setting.text, 0)) {
    setting.refuse("placeholders are not filled in [defaults]. Move `{}` to a [template.NAME].", setting.key);
  }
  for (const Setting& item : setting.items) refuse_placeholders(item);
}

// The quote that is open after `text` in a condition, or 0. `open` is the one that was open before it.
char open_quote_after(std::string_view text, char open) {
  for (const char letter : text) {
    if (letter == open) {
      open = 0;
    } else if (open == 0 && (letter == '\'' || letter == '"')) {
      open = letter;
    }
  }
  return open;
}

// `value` as it must be spelt in a condition, so that a quote in it does not end the one that is `open`.
std::string in_condition(char open, const std::string& value) {
  if (open == 0) return value;
  const std::string quoted = open == '\'' ? quote_text(value) : quote_name(value);
  return quoted.substr(1, quoted.size() - 2);
}

void read_values(const Setting& vars, Values& values) {
  for (const Setting& item : vars.as_section("vars = { store = 7 }")) {
    if (item.key == "name") item.refuse("{{{{name}}}} is always the node's name. Call this value something else.");
    if (item.type != Setting::Type::Text && item.type != Setting::Type::Integer && item.type != Setting::Type::Flag) {
      item.refuse("{} takes a text or a whole number. Put it in quotes.", shown(item.key));
    }
    values[item.key] = item.text;
  }
}

const Setting* find_item(const Setting& section, std::string_view key) {
  const auto found =
      std::find_if(section.items.begin(), section.items.end(), [&](const Setting& item) { return item.key == key; });
  return found == section.items.end() ? nullptr : &*found;
}

class Expander {
 public:
  Expander(std::vector<Setting> templates, Extent defaults, const DatabaseKinds& kinds) : defaults_(defaults) {
    for (const Role role : {Role::Origin, Role::Sink}) {
      for (const DatabaseKind* kind : kinds.of(role)) {
        for (const ConnectorKey& key : kind->description.keys) {
          if (key.merges) merging_keys_.insert(key.name);
        }
      }
    }
    for (Setting& section : templates) {
      section.as_section("[template.NAME]");
      if (const Setting* nested = find_item(section, "template")) {
        nested->refuse("a template cannot name another. Put what they share into [defaults].");
      }
      templates_[section.key] = std::move(section);
    }
  }

  void expand(Setting& node) {
    count(node, defaults_);
    count(node, extent_within(node));
    if (const Setting* choice = find_item(node, "template")) inherit(node, chosen_by(*choice));
    Values values{{"name", node.key}};
    for (const Setting& item : node.items) {
      if (item.key == "vars") read_values(item, values);
    }
    std::erase_if(node.items, [](const Setting& item) { return item.key == "template" || item.key == "vars"; });
    for (Setting& item : node.items) fill(item, values);
  }

  void warn_of_unused(std::vector<std::string>& warnings) const {
    for (const auto& [name, section] : templates_) {
      if (used_.contains(name)) continue;
      warnings.push_back(fmt::format("{0}: no node uses this template. Add template = {1} to those that should.",
                                     section.place, shown(name)));
    }
  }

 private:
  const Setting& chosen_by(const Setting& choice) {
    const std::string& name = choice.as_text(R"("till")");
    if (!templates_.contains(name)) {
      std::vector<std::string> names;
      for (const auto& entry : templates_) names.push_back(entry.first);
      choice.refuse("there is no template {}. {}", shown(name), suggestion(name, names));
    }
    used_.insert(name);
    return templates_.at(name);
  }

  static void mark(Setting& setting, const std::string& node) {
    setting.inheritor = node;
    for (Setting& item : setting.items) mark(item, node);
  }

  // A node's own key replaces the template's. For a merging key, both are read in turn instead.
  void inherit(Setting& node, const Setting& base) {
    count(node, extent_within(base));
    std::set<std::string_view> own_keys;
    for (const Setting& item : node.items) own_keys.insert(item.key);
    std::vector<Setting> inherited;
    for (const Setting& item : base.items) {
      if (merging_keys_.contains(item.key) || !own_keys.contains(item.key))
        mark(inherited.emplace_back(item), node.key);
    }
    node.items.insert(node.items.begin(), inherited.begin(), inherited.end());
  }

  // Everything is counted before it is copied.
  void count(const Setting& setting, Extent more) {
    total_.settings += more.settings;
    total_.bytes += more.bytes;
    if (total_.settings <= kMaxSettings && total_.bytes <= kMaxExpandedBytes) return;
    setting.refuse(
        "with the defaults and templates of each node, the file has more than {}. Use patterns, or split it.",
        total_.settings > kMaxSettings ? fmt::format("{} keys and list items", kMaxSettings)
                                       : format_size(kMaxExpandedBytes));
  }

  void fill(Setting& setting, const Values& values) {
    if (next_placeholder(setting.key, 0)) setting.refuse("placeholders are filled in values, not in keys.");
    const std::string_view text = setting.text;
    std::string filled;
    size_t done = 0;
    char open = 0;
    while (const std::optional<Placeholder> found = next_placeholder(text, done)) {
      const auto value = values.find(found->name);
      if (value == values.end()) {
        setting.refuse("{{{{{0}}}}} has no value. Give the node vars = {{ {0} = ... }}.", found->name);
      }
      count(setting, {.bytes = value->second.size()});
      const std::string_view before = text.substr(done, found->start - done);
      open = open_quote_after(before, open);
      const std::string spelt = setting.key == "where" ? in_condition(open, value->second) : value->second;
      open = open_quote_after(spelt, open);
      filled.append(before).append(spelt);
      done = found->end;
    }
    setting.text = filled.append(text.substr(done));
    for (Setting& item : setting.items) fill(item, values);
  }

  std::map<std::string, Setting> templates_;
  std::set<std::string_view> merging_keys_{"table", "vars"};
  std::set<std::string> used_;
  const Extent defaults_;
  Extent total_;
};

}  // namespace

void apply_templates(Setting& root, const DatabaseKinds& kinds, std::vector<std::string>& warnings) {
  const Setting* templates = find_item(root, "template");
  const Setting* defaults = find_item(root, "defaults");
  Expander expander(templates != nullptr ? templates->as_section("[template.NAME]") : std::vector<Setting>(),
                    defaults != nullptr ? extent_within(*defaults) : Extent(), kinds);
  std::erase_if(root.items, [](const Setting& item) { return item.key == "template"; });
  for (Setting& group : root.items) {
    if (group.key == "defaults") {
      refuse_placeholders(group);
      continue;
    }
    for (Setting& node : group.items) {
      if (node.type == Setting::Type::Section) expander.expand(node);
    }
  }
  expander.warn_of_unused(warnings);
}

}  // namespace fanlog
