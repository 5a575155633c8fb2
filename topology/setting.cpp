#include "topology/setting.h"

#include <toml++/toml.h>

#include <algorithm>

#include "topology/names.h"

namespace fanlog {
namespace {

// Deeper than any setting: sink.NAME.table."s.t".rename_columns.COLUMN is 6.
constexpr int kMaxDepth = 8;

std::vector<std::pair<std::string, const toml::node*>> in_file_order(const toml::table& table) {
  std::vector<std::pair<std::string, const toml::node*>> entries;
  for (const auto& [key, value] : table) entries.emplace_back(key.str(), &value);
  std::stable_sort(entries.begin(), entries.end(), [](const auto& left, const auto& right) {
    return left.second->source().begin < right.second->source().begin;
  });
  return entries;
}

Setting convert(const std::string& key, const toml::node& node, const std::string& file_name, int depth) {
  Setting setting{.key = key, .place = fmt::format("{}:{}", file_name, node.source().begin.line)};
  if (depth > kMaxDepth) setting.refuse("{} is nested deeper than any setting. Remove it.", shown(key));
  if (const auto* table = node.as_table()) {
    setting.type = Setting::Type::Section;
    for (const auto& [name, value] : in_file_order(*table)) {
      setting.items.push_back(convert(name, *value, file_name, depth + 1));
    }
  } else if (const auto* list = node.as_array()) {
    setting.type = Setting::Type::List;
    for (const toml::node& item : *list) setting.items.push_back(convert(key, item, file_name, depth + 1));
  } else if (const auto* text = node.as_string()) {
    setting.type = Setting::Type::Text;
    setting.text = text->get();
  } else if (const auto* flag = node.as_boolean()) {
    setting.type = Setting::Type::Flag;
    setting.text = flag->get() ? "true" : "false";
  } else if (const auto* integer = node.as_integer()) {
    setting.type = Setting::Type::Integer;
    setting.text = std::to_string(integer->get());
  }
  if (key.find('\0') != std::string::npos || setting.text.find('\0') != std::string::npos) {
    setting.refuse("{} holds the character U+0000. Remove it.", shown(key));
  }
  return setting;
}

}  // namespace

const std::string& Setting::as_text(std::string_view example) const {
  if (type != Type::Text) refuse("{} takes text in quotes, such as {}.", shown(key), example);
  if (text.empty()) refuse("{} is empty. Write a value such as {}.", shown(key), example);
  return text;
}

std::vector<std::string> Setting::as_texts(std::string_view example) const {
  if (type != Type::List) return {as_text(example)};
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const Setting& item : items) texts.push_back(item.as_text(example));
  return texts;
}

bool Setting::as_flag() const {
  if (type != Type::Flag) refuse("{} takes true or false, without quotes.", shown(key));
  return text == "true";
}

const std::vector<Setting>& Setting::as_section(std::string_view example) const {
  if (type != Type::Section) refuse("{} has the wrong form. Write it as {}.", shown(key), example);
  return items;
}

Setting parse_settings(std::string_view toml, const std::string& file_name) {
  try {
    return convert("", toml::parse(toml), file_name, 0);
  } catch (const toml::parse_error& failure) {
    throw UsageError(
        "{}:{}: this is not TOML, at column {}: {}. The file is UTF-8, and its lines look like [sink.paris] or "
        "from = \"hq\".",
        file_name, failure.source().begin.line, failure.source().begin.column, failure.description());
  }
}

}  // namespace fanlog
