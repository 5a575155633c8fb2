#include "tests/harness/compare/compare_lines.h"

#include <algorithm>
#include <iterator>

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::test {
namespace {

std::string surplus(std::string_view side, const std::vector<std::string>& own, const std::vector<std::string>& other) {
  constexpr size_t kLinesShown = 5;
  constexpr size_t kLongestLine = 1500;
  std::vector<std::string_view> lines;
  std::set_difference(own.begin(), own.end(), other.begin(), other.end(), std::back_inserter(lines));
  std::string text = lines.empty() ? "" : fmt::format("  {} of {} only on the {}:\n", lines.size(), own.size(), side);
  lines.resize(std::min(lines.size(), kLinesShown));
  for (const std::string_view line : lines) text += "    " + printable(line.substr(0, kLongestLine)) + "\n";
  return text;
}

}  // namespace

std::string line_difference(std::string_view title, std::vector<std::string> source, std::vector<std::string> target) {
  std::sort(source.begin(), source.end());
  std::sort(target.begin(), target.end());
  if (source == target) return "";
  return fmt::format("{}:\n{}{}", title, surplus("source", source, target), surplus("target", target, source));
}

}  // namespace fanlog::test
