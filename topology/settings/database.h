#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "topology/topology.h"

// An origin's `source` and a sink's `target`. These functions throw a UsageError that never repeats the text.
namespace fanlog {

constexpr std::string_view kKafkaScheme = "kafka://";
constexpr std::string_view kJsonlScheme = "jsonl:";

// Whether the target passes changes on and keeps no rows. The file always spells that out.
bool is_feed(std::string_view target);

// `text` with each ${NAME} replaced from the environment. A value that stands for a password is escaped.
std::string expand_variables(std::string_view text);

// Checks all that can be known without the environment.
void check_database(Role role, std::string_view text);

// Expands and checks `text`, and lets a relative path in it start at `folder`.
std::string resolve_database(Role role, std::string_view text, const std::filesystem::path& folder);

// Whether a password is spelt out in `text`, and not left to a variable.
bool holds_password(std::string_view text);

}  // namespace fanlog
