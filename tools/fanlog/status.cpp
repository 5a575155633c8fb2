#include <unistd.h>

#include <cstdio>
#include <thread>

#include "support/error.h"
#include "tools/fanlog/commands.h"
#include "tools/fanlog/status_rows.h"

namespace fanlog {

int status_command(const StatusOptions& options) {
  constexpr std::string_view kClearScreen = "\x1b[H\x1b[2J";
  const TopologyFile file = read_topology_file(options.config);
  Switchboard board(file);
  const bool redraws = options.watch && !options.json && ::isatty(STDOUT_FILENO) == 1;
  while (true) {
    const TreeStatus status = gather_status(board, options.node);
    fmt::print("{}{}", redraws ? kClearScreen : "", options.json ? to_json(status) : to_table(status));
    if (options.watch && !options.json) fmt::print("\n");
    if (std::fflush(stdout) != 0) throw_errno("cannot write the status");
    if (!options.watch) return status.healthy ? 0 : 1;
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

}  // namespace fanlog
