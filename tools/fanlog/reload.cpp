#include "support/error.h"
#include "tools/fanlog/commands.h"
#include "tools/fanlog/output.h"
#include "tools/fanlog/survey.h"

namespace fanlog {
namespace {

std::vector<std::string> qualified(std::vector<std::string> tables) {
  for (std::string& table : tables) {
    if (table.empty()) throw UsageError("--table is empty. Write SCHEMA.NAME, or leave it out to load every table.");
    if (table.find('.') == std::string::npos) table.insert(0, "public.");
  }
  return tables;
}

std::set<std::string> choose_sinks(const Topology& running, const Topology& written,
                                   const std::vector<std::string>& patterns) {
  std::set<std::string> sinks;
  for (const std::string& pattern : patterns) {
    if (running.find(pattern) == nullptr && written.find(pattern) != nullptr) {
      throw UsageError("{} is in the file, but not in the running topology. Run `fanlog activate`.", pattern);
    }
    std::vector<std::string> names = running.select({pattern});
    std::erase_if(names, [&](const std::string& name) { return running.node(name).role != Role::Sink; });
    if (names.empty()) throw UsageError("{} is not a sink. `fanlog status` lists the sinks.", pattern);
    sinks.insert(names.begin(), names.end());
  }
  return sinks;
}

}  // namespace

int reload_command(const ReloadOptions& options) {
  const Deadline deadline = std::chrono::steady_clock::now() + options.timeout;
  const std::vector<std::string> tables = qualified(options.tables);
  const TopologyFile file = read_topology_file(options.config);
  Switchboard board(file);
  Survey survey(board);
  survey.ask(board.origins());

  for (const std::string& sink : choose_sinks(survey.topology(), file.topology, options.sinks)) {
    const std::string& origin = survey.topology().node(sink).parents.begin()->first;
    const ControlRequest request{
        .kind = ControlRequest::Kind::Reload, .id = random_id(), .sink = sink, .tables = tables};
    const Answer answer = board.insist(origin, request, deadline);
    if (!answer.reply.error.empty()) throw UsageError("{} cannot reload {}: {}", origin, sink, answer.reply.error);
    say("{0} loads {1} again. `fanlog wait {0}` returns when it is done.", sink,
        tables.empty() ? "every table" : join(tables, ", "));
  }
  return 0;
}

}  // namespace fanlog
