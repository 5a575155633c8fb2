#include "tests/e2e/rig/status_json.h"

#include "support/error.h"
#include "tests/harness/poll.h"

namespace fanlog::test {

nlohmann::json nodes_in_status(const Tree& tree, const Tree::Words& options) {
  Tree::Words words{"status", "--json"};
  words.insert(words.end(), options.begin(), options.end());
  const Outcome outcome = Process(tree.command(words)).wait();
  if (outcome.status > 1) throw Error("fanlog status exited with {}:\n{}", outcome.status, outcome.said());
  const nlohmann::json status = nlohmann::json::parse(outcome.out);
  nlohmann::json nodes = nlohmann::json::object();
  for (const nlohmann::json& node : status.at("nodes")) nodes[node.at("name").get<std::string>()] = node;
  return nodes;
}

nlohmann::json await_status(const Tree& tree, const std::string& node,
                            const std::function<bool(const nlohmann::json&)>& holds, const Tree::Words& options) {
  nlohmann::json last;
  try {
    eventually([&] { return holds(last = nodes_in_status(tree, options).at(node)); }, "the status of " + node,
               std::chrono::minutes(1));
  } catch (const Error& failure) {
    throw Error("{}. It was last {}", failure.what(), last.dump());
  }
  return last;
}

std::string words_about(const nlohmann::json& node) {
  std::string words = node.at("state").get<std::string>();
  for (const char* field : {"error", "warnings", "stalled", "load"}) {
    if (const nlohmann::json value = node.value(field, nlohmann::json()); !value.empty()) words += " " + value.dump();
  }
  return words;
}

std::string await_words(const Tree& tree, const std::string& node, std::string_view part) {
  return words_about(await_status(tree, node, [&](const auto& shown) { return contains(words_about(shown), part); }));
}

}  // namespace fanlog::test
