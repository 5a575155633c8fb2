#include "topology/settings/setting.h"

#include <toml++/toml.h>

#include <algorithm>

#include "topology/limits.h"
#include "topology/names.h"
#include "topology/settings/toml_limits.h"

namespace fanlog {
namespace {

std::vector<std::pair<std::string, const toml::node*>> in_file_order(const toml::table& table) {
  std::vector<std::pair<std::string, const toml::node*>> entries;
  for (const auto& [key, value] : table) entries.emplace_back(key.str(), &value);
  std::stable_sort(entries.begin(), entries.end(), [](const auto& left, const auto& right) {
    return left.second->source().begin < right.second->source().begin;
  });
  return entries;
}

// `count` is the number of settings so far.
Setting convert(const std::string& key, const toml::node& node, const std::string& file_name, size_t depth,
                size_t& count) {
  Setting setting{.key = key, .place = fmt::format("{}:{}", file_name, node.source().begin.line)};
  setting.first_line = node.source().begin.line;
  setting.last_line = std::max<size_t>(setting.first_line, node.source().end.line);
  if (depth > kMaxSettingDepth) setting.refuse("{} is nested deeper than any setting. Remove it.", shown(key));
  if (key.size() > kMaxKeyBytes) setting.refuse("the key {} is longer than {} bytes.", shown(key), kMaxKeyBytes);
  if (count++ > kMaxSettings) {
    setting.refuse("the file has more than {} keys and list items. Use patterns, or split it.", kMaxSettings);
  }
  if (const auto* table = node.as_table()) {
    setting.type = Setting::Type::Section;
    for (const auto& [name, value] : in_file_order(*table)) {
      setting.items.push_back(convert(name, *value, file_name, depth + 1, count));
    }
  } else if (const auto* list = node.as_array()) {
    setting.type = Setting::Type::List;
    for (const toml::node& item : *list) setting.items.push_back(convert(key, item, file_name, depth + 1, count));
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

// Guesses the cause of the common syntax errors, for which the TOML parser reports only a column.
std::string_view likely_cause(std::string_view toml, size_t line_number) {
  if (toml.starts_with("\xff\xfe") || toml.starts_with("\xfe\xff") || toml.find('\0') != std::string_view::npos) {
    return "The file seems to be UTF-16. Save it as UTF-8.";
  }
  if (toml.find('\r') != std::string_view::npos && toml.find('\n') == std::string_view::npos) {
    return "Its lines end in a carriage return alone. Save it with Unix or Windows line ends.";
  }
  for (; line_number > 1 && toml.find('\n') != std::string_view::npos; --line_number) {
    toml.remove_prefix(toml.find('\n') + 1);
  }
  const std::string_view line = toml.substr(0, toml.find('\n'));
  const auto has = [&](std::string_view part) { return line.find(part) != std::string_view::npos; };
  if (line.starts_with("```")) return "The line is a Markdown fence, which was copied with the text. Remove it.";
  if (has("“") || has("”") || has("‘") || has("’")) return "The line has curly quotes. Type straight ones.";
  if (has("\xc2\xa0")) return "The line has a no-break space. Type a plain one.";
  if (has("\\")) return "A backslash is itself only between single quotes.";
  if (has("=") && !has("\"") && !has("'")) return R"(Texts, sizes and durations go in quotes, as in keep = "7d".)";
  return R"(The file is UTF-8, and its lines look like [sink.paris] or from = "hq".)";
}

}  // namespace

const std::string& Setting::as_text(std::string_view example) const {
  if (type != Type::Text) refuse("{} takes text in quotes, such as {}.", shown(key), example);
  if (text.empty()) refuse("{} is empty. Write a value such as {}.", shown(key), example);
  return text;
}

std::vector<std::string> Setting::as_texts(std::string_view example) const {
  if (type == Type::Text && text.find(',') != std::string::npos) {
    refuse("{} is one text with a comma in it. Write a list, with each item in its own quotes: [\"a\", \"b\"].",
           shown(key));
  }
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
  require_toml_within_limits(toml, file_name);
  try {
    size_t count = 0;
    return convert("", toml::parse(toml), file_name, 0, count);
  } catch (const toml::parse_error& failure) {
    const toml::source_position where = failure.source().begin;
    throw UsageError("{}:{}: this is not TOML, at column {}: {}. {}", file_name, where.line, where.column,
                     failure.description(), likely_cause(toml, where.line));
  }
}

}  // namespace fanlog
