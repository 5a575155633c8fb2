#include "tools/fanlog/cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "tools/fanlog/cli/output.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxLines = 10;
constexpr size_t kBarWidth = 20;

bool is_terminal() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && kind != nullptr && std::string_view(kind) != "dumb";
}

winsize window() {
  winsize size{};
  const bool known = ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 && size.ws_row > 2;
  return known ? size : winsize{.ws_row = 24, .ws_col = 80};
}

std::string bar(std::optional<double> done) {
  if (!done) return std::string(kBarWidth + 2, ' ');
  const auto filled = static_cast<size_t>(std::clamp(*done, 0.0, 1.0) * kBarWidth);
  return '[' + std::string(filled, '#') + std::string(kBarWidth - filled, '-') + ']';
}

// Keeps the lines of the nodes that are furthest behind.
void shorten(std::vector<ProgressLine>& lines, size_t most) {
  if (lines.size() <= most) return;
  std::stable_sort(lines.begin(), lines.end(),
                   [](const auto& one, const auto& other) { return one.done < other.done; });
  const size_t left_out = lines.size() - most + 1;
  lines.resize(most - 1);
  lines.push_back({"...", fmt::format("and {} more", left_out)});
}

void put(const std::string& text) { static_cast<void>(std::fputs(text.c_str(), stderr)); }

std::string erasure(size_t rows) { return rows == 0 ? "" : fmt::format("\x1b[{}A\r\x1b[J", rows); }

}  // namespace

ProgressDisplay::ProgressDisplay() : on_terminal_(is_terminal()), pace_(on_terminal_ ? 250ms : 5000ms) { pace_.due(); }

void ProgressDisplay::show(std::vector<ProgressLine> lines) {
  if (!pace_.due()) return;
  shorten(lines, on_terminal_ ? std::min<size_t>(kMaxLines, window().ws_row - 1) : kMaxLines);
  if (on_terminal_) return draw(lines);
  for (const ProgressLine& line : lines) remark("{} {}", line.node, line.text);
}

void ProgressDisplay::draw(const std::vector<ProgressLine>& lines) {
  size_t name_width = 0;
  for (const ProgressLine& line : lines) name_width = std::max(name_width, line.node.size());
  const bool has_bars = std::any_of(lines.begin(), lines.end(), [](const auto& line) { return line.done.has_value(); });
  // A line that wrapped could not be erased by counting rows.
  const size_t width = window().ws_col - 1;
  std::string picture = erasure(rows_drawn_);
  for (const ProgressLine& line : lines) {
    const std::string middle = has_bars ? ' ' + bar(line.done) : "";
    picture += printable(fmt::format("{:<{}}{} {}", line.node, name_width, middle, line.text)).substr(0, width) + '\n';
  }
  put(picture);
  rows_drawn_ = lines.size();
}

void ProgressDisplay::erase() { put(erasure(std::exchange(rows_drawn_, 0))); }

}  // namespace fanlog
