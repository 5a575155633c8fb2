#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace fanlog {

// A node's name becomes part of file names and of a slot's name, which PostgreSQL limits to 63 bytes.
constexpr size_t kMaxNodeNameLength = 40;

// Lower-case letters, digits, `_` and `-`, starting with a letter or digit, and not `operator`.
bool is_node_name(std::string_view name);

// `fanlog_NAME`, with `_` for `-`.
std::string slot_name_of(std::string_view origin);

// A sentence for someone who typed `word`: the nearest of `choices` if one is near, else a list of them.
std::string suggestion(std::string_view word, const std::vector<std::string>& choices);

// `text` in quotes for a message, or a stand-in if it looks like a connection string, which may hold a password.
std::string shown(std::string_view text);

}  // namespace fanlog
