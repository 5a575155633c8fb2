#include "tests/harness/paths.h"

// Only this file is compiled with absolute paths, so that all others hit the compiler cache in any folder.
namespace fanlog::test {

std::filesystem::path source_dir() { return FANLOG_SOURCE_DIR; }

std::filesystem::path fanlog_program() { return FANLOG_PROGRAM; }

}  // namespace fanlog::test
