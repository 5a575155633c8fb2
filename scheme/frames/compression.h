#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fanlog {

// These numbers are stored in frames, so they must not change.
enum class Compression : uint16_t { None = 0, Lz4 = 1, Zstd = 2 };

// Appends `raw` to `out`, compressed as `wanted` if that makes it smaller. Returns what was used.
Compression append_compressed(std::string_view raw, Compression wanted, std::string& out);

// Gives nothing unless `stored` unpacks to exactly `raw_size` bytes.
std::optional<std::string> decompress(std::string_view stored, Compression compression, size_t raw_size);

}  // namespace fanlog
