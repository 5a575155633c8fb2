#pragma once

#include <filesystem>

namespace fanlog::test {

// The root of the source tree.
std::filesystem::path source_dir();

// The `fanlog` program of this build.
std::filesystem::path fanlog_program();

}  // namespace fanlog::test
