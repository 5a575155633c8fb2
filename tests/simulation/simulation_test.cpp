#include <catch2/catch.hpp>
#include <cstdio>
#include <cstdlib>

#include "tests/simulation/base/seams.h"
#include "tests/simulation/tree/run.h"

namespace fanlog::test {
namespace {

using Path = std::filesystem::path;

constexpr uint32_t kUsualSeeds = 300;

// FANLOG_SIM_SEEDS is "first-last", or one seed.
std::pair<uint32_t, uint32_t> chosen_seeds() {
  const char* asked = std::getenv("FANLOG_SIM_SEEDS");
  if (asked == nullptr) return {1, kUsualSeeds};
  const std::string text = asked;
  return {std::stoul(text), std::stoul(text.substr(text.find('-') + 1))};
}

// What the checks make of the first few seeds.
std::string first_violation(const PathTest& skips_sync) {
  for (uint32_t seed = 1; seed <= 20; ++seed) {
    const Outcome outcome = simulate(seed, skips_sync);
    if (!outcome.violation.empty()) return outcome.violation;
  }
  return {};
}

TEST_CASE("every sink gets the origin's frames through random faults, and all nodes converge", "[seeds]") {
  const auto [first, last] = chosen_seeds();
  std::map<std::string, uint64_t> counts;
  for (uint32_t seed = first; seed <= last; ++seed) {
    INFO("FANLOG_SIM_SEEDS=" << seed << " replays this run and prints its trace");
    const Outcome outcome = simulate(seed);
    if (first == last) std::fputs(outcome.trace.c_str(), stdout);
    CHECK(outcome.violation == "");
    for (const auto& [what, count] : outcome.counts) counts[what] += count;
  }
  for (const auto& [what, count] : counts) std::printf("%9s  %s\n", std::to_string(count).c_str(), what.c_str());
}

TEST_CASE("seeds beyond the usual ones, with an empty node or a power cut during recovery") {
  const uint32_t seed = GENERATE(3836U, 5254U, 5970U, 9469U);
  CAPTURE(seed);
  CHECK(simulate(seed).violation == "");
}

TEST_CASE("a seed gives the same run twice") {
  for (uint32_t seed = 1; seed <= 10; ++seed) {
    const Outcome once = simulate(seed);
    CHECK(simulate(seed + 1).digest != once.digest);
    const Outcome again = simulate(seed);
    CHECK(again.trace == once.trace);
    CHECK(again.digest == once.digest);
  }
}

TEST_CASE("the simulator fails without the sync of segments") {
  CHECK(first_violation([](const Path& path) { return path.extension() == ".seg"; }) != "");
}

TEST_CASE("the simulator fails without the sync of a lane's folder") {
  CHECK(first_violation([](const Path& path) { return path.filename() == "live"; }) != "");
}

TEST_CASE("the simulator fails without the sync of the stored topology") {
  CHECK(first_violation([](const Path& path) { return path.stem() == "topology"; }) != "");
}

TEST_CASE("the simulator fails without the check of frames' checksums") {
  seams().checksums_always_match = true;
  const std::string violation = first_violation(nullptr);
  seams().checksums_always_match = false;
  CHECK(violation != "");
}

}  // namespace
}  // namespace fanlog::test
