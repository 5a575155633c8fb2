#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

// Files that are read and written whole: the topology file, keys and documents. To replace one, use
// FileSystem::replace_file.
namespace fanlog {

constexpr std::filesystem::perms kOwnerOnly{0600};
constexpr std::filesystem::perms kWorldReadable{0644};

// Nothing if the file is missing. Throws a UsageError if it cannot be read or is larger than `limit`.
std::optional<std::string> read_small_file(const std::filesystem::path& path, size_t limit);

// Writes and syncs the file, unless it exists, and says whether it did.
bool create_small_file(const std::filesystem::path& path, std::string_view bytes, std::filesystem::perms mode);

}  // namespace fanlog
