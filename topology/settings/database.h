#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "topology/database_kind.h"

// An origin's `source` and a sink's `target`. These functions throw a UsageError that never repeats the text.
namespace fanlog {

// Null if no kind recognises the URL, as when it begins with a variable.
const DatabaseKind* find_kind(const DatabaseKinds& kinds, Role role, std::string_view url);

// Checks all that can be known without the environment.
void check_database(const DatabaseKinds& kinds, Role role, std::string_view text);

// Expands and checks `text`, and lets a relative path in it start at `folder`.
std::string resolve_database(const DatabaseKinds& kinds, Role role, std::string_view text,
                             const std::filesystem::path& folder);

// These two serve kinds whose URL is `scheme`, with its colon, and then a path on this host. `advice` is the message
// for a URL that has no path, and `example` a relative path to suggest.
void check_path_url(std::string_view url, std::string_view scheme, std::string_view advice, std::string_view example);
std::string resolve_path_url(std::string_view url, std::string_view scheme, const std::filesystem::path& folder);

}  // namespace fanlog
