#pragma once

#include <filesystem>

namespace fanlog::test {

// The root of the source tree.
std::filesystem::path source_dir();

// The `fanlog` program of this build, or the one that $FANLOG names.
std::filesystem::path fanlog_program();

}  // namespace fanlog::test
