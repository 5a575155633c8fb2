// What libFuzzer calls. It is compiled once for each target, which FANLOG_FUZZ_TARGET names.

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "support/error.h"
#include "tests/fuzz/target.h"

namespace {

const fanlog::fuzz::Target& target() {
  static const fanlog::fuzz::Target parsers = fanlog::fuzz::FANLOG_FUZZ_TARGET();
  return parsers;
}

}  // namespace

// Writes the seeds into the folder that FANLOG_FUZZ_SEEDS names.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* folder = std::getenv("FANLOG_FUZZ_SEEDS");
  if (folder == nullptr) return 0;
  std::filesystem::create_directories(folder);
  for (size_t index = 0; index < target().size(); ++index) {
    const fanlog::fuzz::Parser& parser = target()[index];
    for (size_t seed = 0; seed < parser.seeds.size(); ++seed) {
      std::ofstream(fmt::format("{}/{}-{}", folder, parser.name, seed))
          << static_cast<char>(index) << parser.seeds[seed];
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0 || data[0] >= target().size()) return 0;
  try {
    target()[data[0]].parse({reinterpret_cast<const char*>(data + 1), size - 1});
  } catch (const fanlog::Error&) {
    // A refusal is a right answer.
  }
  return 0;
}
