#include <unistd.h>

#include <algorithm>
#include <functional>
#include <map>

#include "support/error.h"
#include "support/text/text.h"
#include "tools/fanlog/client/cluster_status.h"
#include "tools/fanlog/commands/commands.h"
#include "tools/fanlog/node/connectors.h"
#include "topology/keys.h"

namespace fanlog {
namespace {

class Checklist {
 public:
  // `look` returns its findings, or throws one.
  void check(const std::string& subject, const std::string& if_good,
             const std::function<std::vector<std::string>()>& look) {
    std::vector<std::string> findings;
    try {
      findings = look();
    } catch (const Unavailable& silence) {
      findings = {fmt::format("cannot connect: {}. Start the database, or correct its URL", silence.what())};
    } catch (const Error& failure) {
      findings = {failure.what()};
    }
    if (findings.empty()) print("ok", subject, if_good);
    for (const std::string& finding : findings) print("problem", subject, finding);
    problems_ += findings.size();
  }

  static void print(std::string_view verdict, const std::string& subject, const std::string& text) {
    fmt::print("{:<8} {}\n", verdict, printable(subject.empty() ? text : subject + ": " + text));
  }

  size_t problems() const { return problems_; }

 private:
  size_t problems_ = 0;
};

bool runs_here(const TopologyFile& file, const std::string& name) {
  return std::filesystem::exists(file.keys_dir / (name + ".key"));
}

// A service's user checks its node, and may well not read the operator's key beside it.
bool is_operator(const TopologyFile& file) {
  return ::access((file.keys_dir / (kOperator + ".key")).c_str(), R_OK) == 0;
}

std::vector<std::string> key_findings(const TopologyFile& file) {
  std::vector<std::string> missing;
  for (const auto& [name, node] : file.topology.nodes) {
    if (!node.key) missing.push_back(name);
    if (runs_here(file, name)) read_secret_key(file.keys_dir, name);
  }
  if (!file.topology.operator_key) missing.push_back(kOperator);
  if (missing.empty()) return {};
  return {fmt::format("no public key for {}: run `fanlog keys NAME` on the host of each, and copy NAME.pub here",
                      join(missing, ", "))};
}

// The locales of the databases that this host has reached, by node.
using Locales = std::map<std::string, DatabaseLocale>;

// What a look at one node's database finds beside the obstacles. It is filled in as far as the look gets.
struct Remarks {
  std::vector<std::string> advice;
  std::optional<DatabaseLocale> locale;
};

std::vector<std::string> look_at_target(const TopologyFile& file, const std::string& sink, Remarks& remarks) {
  const TargetConnector& connector = target_connector(file.database_of(sink));
  std::vector<std::string> obstacles = connector.obstacles(file, sink);
  try {
    remarks.advice = connector.advice(file, sink);
    remarks.locale = connector.locale(file, sink);
  } catch (const Error&) {
    // The obstacles say it better if the target cannot be reached.
    if (obstacles.empty()) throw;
  }
  return obstacles;
}

std::vector<std::string> look_at_source(const TopologyFile& file, const std::string& origin, Remarks& remarks) {
  const SourceOptions options = source_options(file, origin);
  const SourceConnector& connector = source_connector(options.url);
  const SourceFindings findings = connector.check(options, file.topology);
  remarks.advice = findings.advice;
  remarks.locale = connector.locale(options);
  return findings.obstacles;
}

void check_node(Checklist& list, const TopologyFile& file, const NodeSpec& node, Locales& locales) {
  // A node is skipped if it has a public key but its private key is on another host. A node with no key at all has not
  // been deployed anywhere, so it is checked here.
  if (node.key && !runs_here(file, node.name)) {
    return Checklist::print("skipped", node.name, "its private key is not here, so run `fanlog check` on its host");
  }
  Remarks remarks;
  if (node.role == Role::Sink) {
    list.check(node.name, "the target is ready", [&] { return look_at_target(file, node.name, remarks); });
  } else {
    list.check(node.name, "the source is ready", [&] { return look_at_source(file, node.name, remarks); });
  }
  for (const std::string& one : remarks.advice) Checklist::print("note", node.name, one);
  if (remarks.locale) locales[node.name] = *remarks.locale;
}

// A host may reach only its own node's database. The operator must then compare what two hosts print.
void note_locales(const TopologyFile& file, const Locales& locales) {
  for (const auto& [name, locale] : locales) {
    const NodeSpec& node = file.topology.node(name);
    if (node.role == Role::Origin) {
      const std::vector<std::string> sinks = file.topology.sinks_of(node.stream());
      if (std::all_of(sinks.begin(), sinks.end(), [&](const std::string& sink) { return runs_here(file, sink); }))
        continue;
      Checklist::print("note", name,
                       fmt::format("{} targets should have the source's locale: {}",
                                   source_connector(file.database_of(name)).description.name, locale.text));
      continue;
    }
    const std::string& origin = file.topology.origin_of(node.stream()).name;
    const std::string note =
        locales.contains(origin)
            ? target_connector(file.database_of(name)).compare_locales(locales.at(origin), locale)
            : fmt::format("the target's locale is {}; `fanlog check` on the host of {} should show the same",
                          locale.text, origin);
    if (!note.empty()) Checklist::print("note", name, note);
  }
}

void note_running_nodes(const TopologyFile& file) {
  if (!is_operator(file)) return;
  std::vector<std::string> addressed;
  for (const auto& [name, node] : file.topology.nodes) {
    if (node.address && node.key) addressed.push_back(name);
  }
  ClusterClient client(file);
  ClusterStatus cluster(client);
  cluster.ask(addressed);
  for (const std::string& name : addressed) {
    std::string address;
    for (const Address& each : file.topology.node(name).addresses()) {
      address += (address.empty() ? "" : " or ") + each.text();
    }
    cluster.answered(name)
        ? Checklist::print("ok", name, "answers at " + address)
        : Checklist::print("note", name,
                           fmt::format("does not answer at {}; `fanlog run {}` starts it", address, name));
  }
  if (cluster.file_differs())
    Checklist::print("note", "", "the file differs from the running scheme; see `fanlog activate --dry-run`");
}

}  // namespace

int check_command(const std::filesystem::path& config) {
  const TopologyFile file = read_topology_file(config);
  Checklist list;
  Checklist::print("ok", config.string(), fmt::format("a valid topology of {} nodes", file.topology.nodes.size()));
  for (const std::string& warning : file.warnings) Checklist::print("note", "", warning);
  list.check("keys", "all are there", [&] { return key_findings(file); });
  const bool has_keys = list.problems() == 0;
  Locales locales;
  for (const auto& [name, node] : file.topology.nodes) {
    if (node.role != Role::Relay) check_node(list, file, node, locales);
  }
  note_locales(file, locales);
  if (has_keys) note_running_nodes(file);
  return list.problems() == 0 ? 0 : 1;
}

int check_sql_command(const std::filesystem::path& config, const std::string& node) {
  const TopologyFile file = read_topology_file(config);
  const NodeSpec& spec = file.topology.node(node);
  std::optional<std::string> script;
  if (spec.role == Role::Origin) {
    const SourceOptions options = source_options(file, node);
    script = source_connector(options.url).setup_script(options);
  } else if (spec.role == Role::Sink && !spec.rules.feed) {
    script = target_connector(file.database_of(node)).setup_script(file, node);
  }
  if (!script)
    throw UsageError("{} has no PostgreSQL database to prepare; name an origin, or a sink that has one", node);
  fmt::print("{}", *script);
  return 0;
}

}  // namespace fanlog
