#include <unistd.h>

#include <algorithm>
#include <functional>
#include <map>

#include "origin/postgres/postgres_source.h"
#include "sink/postgres/postgres_target.h"
#include "support/error.h"
#include "support/postgres/connection.h"
#include "support/text.h"
#include "tools/fanlog/client/cluster_status.h"
#include "tools/fanlog/commands/commands.h"
#include "tools/fanlog/node/connectors.h"
#include "tools/fanlog/node/locales.h"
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

// By node, of the PostgreSQL databases that this host has reached.
using Locales = std::map<std::string, DatabaseLocale>;

void check_database(Checklist& list, const TopologyFile& file, const NodeSpec& node, Locales& locales) {
  // A node with no key anywhere has not been given to another host either.
  if (node.key && !runs_here(file, node.name)) {
    return Checklist::print("skipped", node.name, "its private key is not here, so run `fanlog check` on its host");
  }
  std::vector<std::string> advice;
  if (node.role == Role::Sink) {
    list.check(node.name, "the target is ready", [&] {
      const std::string url = file.database_of(node.name);
      std::vector<std::string> obstacles = target_kind(file, node.name).check({url, node.name});
      if (!pg::is_connection_string(url)) return obstacles;
      try {
        advice = advise_on_postgres_target({url, node.name});
        locales[node.name] = read_locale(url);
      } catch (const Error&) {
        // The obstacles say it better if the target cannot be reached.
        if (obstacles.empty()) throw;
      }
      return obstacles;
    });
  } else {
    list.check(node.name, "the source is ready", [&] {
      const SourceFindings findings = pg_source::check_source(
          {.name = node.name, .url = file.database_of(node.name), .ddl = file.local.at(node.name).ddl}, file.topology);
      advice = findings.advice;
      locales[node.name] = read_locale(file.database_of(node.name));
      return findings.obstacles;
    });
  }
  for (const std::string& one : advice) Checklist::print("note", node.name, one);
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
                       fmt::format("PostgreSQL targets should have the source's locale: {}", locale.text));
      continue;
    }
    const std::string& origin = file.topology.origin_of(node.stream()).name;
    const std::string note =
        locales.contains(origin)
            ? compare_locales(locales.at(origin), locale)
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
  ClusterClient board(file);
  ClusterStatus cluster(board);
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
    if (node.role != Role::Relay) check_database(list, file, node, locales);
  }
  note_locales(file, locales);
  if (has_keys) note_running_nodes(file);
  return list.problems() == 0 ? 0 : 1;
}

int check_sql_command(const std::filesystem::path& config, const std::string& node) {
  const TopologyFile file = read_topology_file(config);
  const Role role = file.topology.node(node).role;
  if (role == Role::Relay || file.topology.node(node).rules.feed || file.database_of(node).starts_with("sqlite:")) {
    throw UsageError("{} has no PostgreSQL database to prepare; name an origin, or a sink that has one", node);
  }
  const std::string url = file.database_of(node);
  fmt::print("{}", role == Role::Origin
                       ? pg_source::setup_script({.name = node, .url = url, .ddl = file.local.at(node).ddl})
                       : target_setup_script({url, node}));
  return 0;
}

}  // namespace fanlog
