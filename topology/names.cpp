#include "topology/names.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "support/text/text.h"
#include "topology/keys.h"

namespace fanlog {
namespace {

constexpr size_t kMaxShownLength = 200;
constexpr size_t kMaxListedChoices = 16;

bool same_letter(unsigned char left, unsigned char right) { return std::tolower(left) == std::tolower(right); }

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (same_letter(letter, to[i - 1]) ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

bool is_node_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNodeNameLength && name != kOperator && name[0] != '-' && name[0] != '_' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == std::string_view::npos;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& choices) {
  const std::string* nearest = nullptr;
  size_t least = word.size() < 4 ? 2 : 3;
  for (const std::string& choice : choices) {
    const size_t distance = edit_distance(word.substr(0, kMaxShownLength), choice);
    if (distance < least) {
      least = distance;
      nearest = &choice;
    }
  }
  if (nearest != nullptr) return "Did you mean " + shown(*nearest) + "?";
  if (choices.empty()) return "There is none to choose from.";
  std::vector<std::string> listed = choices;
  if (listed.size() > kMaxListedChoices) {
    listed.resize(kMaxListedChoices);
    listed.emplace_back("..");
  }
  return "Choose from: " + join(listed, ", ") + ".";
}

std::string shown(std::string_view text) {
  if (text.find_first_of("@=") != std::string_view::npos || text.find("://") != std::string_view::npos) {
    return "(a value that may hold a password)";
  }
  return '"' + printable(text.substr(0, kMaxShownLength)) + (text.size() > kMaxShownLength ? "...\"" : "\"");
}

}  // namespace fanlog
