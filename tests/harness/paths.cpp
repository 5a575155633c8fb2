#include "tests/harness/paths.h"

#include <cstdlib>

// Only this file is compiled with absolute paths, so that all others hit the compiler cache in any folder.
namespace fanlog::test {

std::filesystem::path source_dir() { return FANLOG_SOURCE_DIR; }

std::filesystem::path fanlog_program() {
  const char* chosen = std::getenv("FANLOG");
  return chosen != nullptr && *chosen != '\0' ? std::filesystem::absolute(chosen) : FANLOG_PROGRAM;
}

}  // namespace fanlog::test
