#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Sizes and durations as people type and read them. Units may be in either case and follow a space.
namespace fanlog {

// "512", "1.5 MiB", "10GB". kB, MB, GB and TB are powers of 1000; KiB, MiB, ... and K, M, G, T are powers of 1024.
std::optional<uint64_t> parse_size(std::string_view text);

// "250ms", "90s", "1m30s", "1.5 hours", "7d", "2w". Only "0" needs no unit. At most 100 years.
std::optional<std::chrono::milliseconds> parse_duration(std::string_view text);

// "0 B", "1.5 KiB", "120 MiB"
std::string format_size(uint64_t bytes);

// "4 ms", "1.5 s", "2m05s", "3h20m", "7d"
std::string format_duration(std::chrono::duration<double> duration);

// "950", "12.3k", "4.0M"
std::string format_count(double count);

}  // namespace fanlog
