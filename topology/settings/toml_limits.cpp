#include "topology/settings/toml_limits.h"

#include <algorithm>

#include "support/error.h"
#include "topology/limits.h"

namespace fanlog {
namespace {

// The position after the string that opens at `start`. A string that is never closed is the parser's to refuse, and it
// reads nothing beyond.
size_t end_of_string(std::string_view toml, size_t start) {
  const char quote = toml[start];
  const std::string triple(3, quote);
  const bool is_multiline = toml.substr(start, 3) == triple;
  for (size_t at = start + (is_multiline ? 3 : 1); at < toml.size(); ++at) {
    if (toml[at] == '\\' && quote == '"') {
      ++at;
    } else if (!is_multiline && (toml[at] == quote || toml[at] == '\n')) {
      return at + 1;
    } else if (is_multiline && toml.substr(at, 3) == triple) {
      // Up to two quotes may stand right before the closing three.
      return std::min({toml.find_first_not_of(quote, at), at + 5, toml.size()});
    }
  }
  return toml.size();
}

}  // namespace

void require_toml_within_limits(std::string_view toml, const std::string& file_name) {
  size_t dots_in_key = 0;
  size_t open_brackets = 0;
  // Each of these marks follows a key or an item of its own, so neither count is above the true one.
  size_t assignments = 0;
  size_t commas = 0;
  for (size_t at = 0; at < toml.size();) {
    const char mark = toml[at];
    if (mark == '"' || mark == '\'') {
      at = end_of_string(toml, at);
      continue;
    }
    if (mark == '#') {
      at = toml.find('\n', at);
      continue;
    }
    if (mark == '.') ++dots_in_key;
    if (mark == '=') ++assignments;
    if (mark == ',') ++commas;
    if (mark == '=' || mark == ',' || mark == '\n') dots_in_key = 0;
    if (mark == '[' || mark == '{') ++open_brackets;
    if ((mark == ']' || mark == '}') && open_brackets > 0) --open_brackets;

    const auto place = [&] { return fmt::format("{}:{}", file_name, 1 + std::count(&toml[0], &toml[at], '\n')); };
    if (std::max(dots_in_key + 1, open_brackets) > kMaxSettingDepth) {
      throw UsageError(
          "{}: this is nested more than {} deep, which no setting is. Remove it, or put it in quotes if it is a text.",
          place(), kMaxSettingDepth);
    }
    if (std::max(assignments, commas) > kMaxSettings) {
      throw UsageError("{}: the file has more than {} keys and list items. Use patterns, or split it.", place(),
                       kMaxSettings);
    }
    ++at;
  }
}

}  // namespace fanlog
