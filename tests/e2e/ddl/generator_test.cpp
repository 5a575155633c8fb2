#include "tests/e2e/rig/generator.h"

#include <catch2/catch.hpp>

#include "tests/e2e/rig/seeds.h"

namespace fanlog::test {
namespace {

constexpr int kSteps = 50;

// The seed also chooses what the tree is doing meanwhile.
void run_steps(SmallTree& small, Generator& generator, uint32_t seed) {
  enum Circumstance : uint32_t { kStreaming, kStillLoading, kOriginDown, kSinksDown, kCircumstances };
  const uint32_t circumstance = seed % kCircumstances;
  small.tree.start();
  if (circumstance != kStillLoading) small.tree.wait();
  if (circumstance == kOriginDown) small.tree.kill("hq");
  if (circumstance == kSinksDown) {
    small.tree.kill("pg");
    small.tree.kill("lite");
  }
  generator.run(kSteps / 2);
  if (circumstance == kStreaming) require_copies_equal_or_halt(small);
  generator.run(kSteps / 2);
  small.tree.start();
  require_copies_equal_or_halt(small);
}

void run_generated_script(uint32_t seed) {
  SmallTree small;
  Generator generator(small.source, seed);
  try {
    run_steps(small, generator, seed);
  } catch (const std::exception&) {
    // Not through Catch, which would wrap the lines.
    std::printf("-- The script of FANLOG_SEEDS=%u\n%s", seed, generator.script().c_str());
    throw;
  }
}

TEST_CASE("generated DDL and DML leave the copies equal", "[generator]") {
  for_each_seed(chosen_seeds("1-8"), run_generated_script);
}

TEST_CASE("more generated DDL and DML", "[slow]") { for_each_seed("9-40", run_generated_script); }

}  // namespace
}  // namespace fanlog::test
