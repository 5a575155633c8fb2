#include "tests/harness/tree.h"

#include <exception>
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/text/text.h"
#include "tests/harness/paths.h"
#include "tests/harness/poll.h"

namespace fanlog::test {
namespace {

constexpr size_t kLogLinesShown = 15;

std::string new_address() { return fmt::format("address = \"127.0.0.1:{}\"\n", free_port()); }

template <typename Value>
Value field(const nlohmann::json& entry, const char* name) {
  return entry.at(name).is_null() ? Value() : entry.at(name).get<Value>();
}

}  // namespace

Tree::~Tree() {
  if (std::uncaught_exceptions() == 0) return;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder(), ignored)) {
    if (entry.path().extension() != ".log") continue;
    fmt::print("--- {}\n{}", entry.path().filename().string(), tail_of(entry.path(), kLogLinesShown));
  }
  std::fflush(stdout);
}

Tree::Node& Tree::add_origin(const std::string& name, const std::string& source) {
  return nodes_[name] = {.role = "origin", .place = new_address() + fmt::format("source = \"{}\"\n", source)};
}

Tree::Node& Tree::add_relay(const std::string& name, const std::string& parent) {
  return nodes_[name] = {.role = "relay", .place = new_address(), .from = '"' + parent + '"'};
}

Tree::Node& Tree::add_sink(const std::string& name, const std::string& parent, const std::string& target) {
  return nodes_[name] = {.role = "sink", .place = fmt::format("target = \"{}\"\n", target), .from = '"' + parent + '"'};
}

void Tree::put_behind(const std::string& name, uint16_t dialled, uint16_t port) {
  std::string& place = node(name).place;
  FANLOG_ASSERT(place.starts_with("address"));
  place.replace(0, place.find('\n'),
                fmt::format("address = \"127.0.0.1:{}\"\nlisten = \"127.0.0.1:{}\"", dialled, port));
}

void Tree::save() {
  std::string text;
  for (const auto& [name, node] : nodes_) {
    text += fmt::format("[{}.{}]\n{}", node.role, name, node.place);
    if (!node.from.empty()) text += fmt::format("from = {}\n", node.from);
    text += node.settings + "\n\n";
  }
  // A node that has just been launched may be reading the file.
  put_contents(folder() / "next.toml", text);
  std::filesystem::rename(folder() / "next.toml", file());
  run({"keys"});
}

std::string Tree::activate() {
  save();
  return run({"activate"});
}

void Tree::start() {
  save();
  for (const auto& [name, node] : nodes_) {
    if (!processes_.contains(name)) launch(name);
  }
}

void Tree::launch(const std::string& name, const std::filesystem::path& topology) {
  FANLOG_ASSERT(!processes_.contains(name));
  processes_[name] = std::make_unique<Process>(Command{.words = {fanlog_program(), "run", name, "-c", topology},
                                                       .environment = node(name).environment,
                                                       .log = log_of(name)});
}

void Tree::stop(const std::string& name) {
  require_nodes_running();
  const Process& process = *processes_.at(name);
  process.send(SIGTERM);
  const int ending = process.wait(std::chrono::seconds(10)).status;
  processes_.erase(name);
  if (ending != 0) throw Error("{} exited with {} on SIGTERM", name, ending);
}

void Tree::kill(const std::string& name) {
  require_nodes_running();
  FANLOG_ASSERT(processes_.contains(name));
  processes_.erase(name);
}

std::map<std::string, int> Tree::revive() {
  std::map<std::string, int> ended;
  for (const auto& [name, process] : processes_) {
    if (!process->running()) ended[name] = process->wait().status;
  }
  for (const auto& [name, status] : ended) {
    processes_.erase(name);
    launch(name);
  }
  return ended;
}

Command Tree::command(Words words) const {
  words.insert(words.begin(), fanlog_program());
  words.insert(words.end(), {"-c", file()});
  return {.words = std::move(words), .folder = folder()};
}

Outcome Tree::call(const Words& words) const {
  const Process process(command(words));
  const auto ended = [&] {
    require_nodes_running();
    return !process.running();
  };
  eventually(ended, "fanlog " + join(words, " "), std::chrono::minutes(10));
  return process.wait();
}

std::string Tree::run(const Words& words) const {
  const Outcome outcome = call(words);
  if (outcome.status != 0)
    throw Error("fanlog {} exited with {}:\n{}", join(words, " "), outcome.status, outcome.said());
  return outcome.out;
}

void Tree::wait(const Words& sinks, std::chrono::seconds timeout) const {
  Words words = sinks;
  words.insert(words.begin(), "wait");
  words.insert(words.end(), {"--timeout", fmt::format("{}s", timeout.count())});
  run(words);
}

std::vector<NodeStatus> Tree::status() const {
  const Outcome outcome = call({"status", "--json"});
  if (outcome.status > 1) throw Error("fanlog status exited with {}:\n{}", outcome.status, outcome.said());
  const nlohmann::json document = nlohmann::json::parse(outcome.out);
  std::vector<NodeStatus> entries;
  for (const nlohmann::json& entry : document.at("nodes")) {
    if (field<double>(entry, "lag_seconds") < 0) throw Error("status shows a negative lag: {}", entry.dump());
    entries.push_back({.name = entry.at("name").get<std::string>(),
                       .role = entry.at("role").get<std::string>(),
                       .stream = entry.at("stream").get<std::string>(),
                       .parent = field<std::string>(entry, "parent"),
                       .state = entry.at("state").get<std::string>(),
                       .error = field<std::string>(entry, "error"),
                       .applied_topology = field<uint64_t>(entry, "scheme_version"),
                       .backlog_bytes = field<uint64_t>(entry, "backlog_bytes"),
                       .queue_bytes = field<uint64_t>(entry, "queue_bytes")});
  }
  return entries;
}

NodeStatus Tree::status_of(const std::string& name) const {
  for (const NodeStatus& entry : status()) {
    if (entry.name == name) return entry;
  }
  throw Error("status leaves out {}", name);
}

void Tree::await_state(const std::string& name, std::string_view state) const {
  eventually([&] { return status_of(name).state == state; }, fmt::format("{} to be {}", name, state));
}

std::string Tree::await_error(const std::string& name, std::string_view part) const {
  std::string error;
  const auto shown = [&] {
    error = status_of(name).error;
    return contains(error, part);
  };
  eventually(shown, fmt::format("status to show an error of {} with \"{}\"", name, part));
  return error;
}

void Tree::require_nodes_running() const {
  for (const auto& [name, process] : processes_) {
    if (!process->running()) throw Error("{} has ended by itself with {}", name, process->wait().status);
  }
}

}  // namespace fanlog::test
