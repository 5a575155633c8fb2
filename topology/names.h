#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace fanlog {

// A node's name becomes part of file names and of names in databases, which may be limited to 63 bytes.
constexpr size_t kMaxNodeNameLength = 40;

// Lower-case letters, digits, `_` and `-`, starting with a letter or digit, and not `operator`.
bool is_node_name(std::string_view name);

// A sentence for someone who typed `word`: the nearest of `choices` if one is near, else a list of them.
std::string suggestion(std::string_view word, const std::vector<std::string>& choices);

// `text` in quotes for a message, or a stand-in if it looks like a connection string, which may hold a password.
std::string shown(std::string_view text);

}  // namespace fanlog
