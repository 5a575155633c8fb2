#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace fanlog {

// A key of the topology file with its value, and where it stands. Each `as_` function refuses a value of another type.
struct Setting {
  enum class Type { Text, Flag, Integer, List, Section, Other };

  Type type = Type::Other;
  // An item of a list has the list's key.
  std::string key;
  // "FILE:LINE"
  std::string place;
  // The lines that the value spans, counted from 1.
  size_t first_line = 0;
  size_t last_line = 0;
  // A text, or a flag or integer spelt out.
  std::string text;
  // What a list or a section holds, in the file's order.
  std::vector<Setting> items;
  // The node that has it from a template, if one does.
  std::string inheritor;

  // Refuses an empty text too. `example` is a good value as the file would spell it.
  const std::string& as_text(std::string_view example) const;
  // A list of texts, or a single one.
  std::vector<std::string> as_texts(std::string_view example) const;
  bool as_flag() const;
  const std::vector<Setting>& as_section(std::string_view example) const;

  template <typename... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    throw UsageError("{}: {}{}", place, inheritor.empty() ? "" : "for " + inheritor + ": ",
                     fmt::format(format, std::forward<Args>(args)...));
  }
};

// The whole file as one section. Throws a UsageError if it is not TOML, or is past a limit.
Setting parse_settings(std::string_view toml, const std::string& file_name);

}  // namespace fanlog
