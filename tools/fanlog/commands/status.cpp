#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "support/error.h"
#include "tools/fanlog/commands/commands.h"
#include "tools/fanlog/node/connectors.h"
#include "tools/fanlog/status/table.h"

namespace fanlog {
namespace {

constexpr std::string_view kClearScreen = "\x1b[H\x1b[2J";
constexpr size_t kNarrowestTerminal = 40;
// These lines are left for the prompt, or for the empty line after each round.
constexpr size_t kSpareLines = 2;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool obeys_escapes() { return ::isatty(STDOUT_FILENO) == 1 && variable("TERM") != "dumb"; }

TableStyle style_of_output(bool lists_all) {
  TableStyle style{.colour = obeys_escapes() && variable("NO_COLOR").empty()};
  winsize window{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_row <= kSpareLines) return style;
  style.width = std::clamp<size_t>(window.ws_col, kNarrowestTerminal, style.width);
  if (!lists_all) style.height = window.ws_row - kSpareLines;
  return style;
}

}  // namespace

int status_command(const StatusOptions& options) {
  const TopologyFile file = read_topology_file(options.config);
  std::optional<ClusterClient> client;
  try {
    client.emplace(file);
  } catch (const UsageError&) {
    if (gather_local_status(file, options.node).rows.empty()) throw;
  }
  const bool redraws = options.watch && !options.json && obeys_escapes();
  while (true) {
    const TreeStatus status = client ? gather_status(*client, options.node) : gather_local_status(file, options.node);
    fmt::print("{}{}", redraws ? kClearScreen : "",
               options.json ? to_json(status) : to_table(status, style_of_output(options.all)));
    if (options.watch && !options.json) fmt::print("\n");
    if (std::fflush(stdout) != 0) throw_errno("cannot write the status");
    if (!options.watch) return status.healthy ? 0 : 1;
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

}  // namespace fanlog
