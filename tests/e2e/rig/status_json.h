#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "tests/harness/tree.h"

// `fanlog status --json`, with all of its fields.
namespace fanlog::test {

// Gives the object of each node under its name. It does not touch the tree's processes, so any thread may call it.
nlohmann::json nodes_in_status(const Tree& tree, const Tree::Words& options = {});

// Returns the node's object once `holds` accepts it.
nlohmann::json await_status(const Tree& tree, const std::string& node,
                            const std::function<bool(const nlohmann::json&)>& holds, const Tree::Words& options = {});

// All that status says in words of a node: its state, error, warnings and stall, and the tables that it loads.
std::string words_about(const nlohmann::json& node);
// Returns those words once they hold `part`.
std::string await_words(const Tree& tree, const std::string& node, std::string_view part);

}  // namespace fanlog::test
