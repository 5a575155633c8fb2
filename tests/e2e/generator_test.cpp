#include "tests/e2e/generator.h"

#include <catch2/catch.hpp>
#include <cstdlib>

#include "support/error.h"
#include "tests/e2e/small_tree.h"

namespace fanlog::test {
namespace {

constexpr int kSteps = 50;

// Does not wait for a sink that has halted.
void require_copies_equal(const SmallTree& small) {
  const auto arrived = [&] {
    if (small.tree.call({"wait", "--timeout", "3s"}).status == 0) return true;
    for (const NodeStatus& node : small.tree.status()) {
      if (node.state == "halted") throw Error("{} has halted: {}", node.name, node.error);
    }
    return false;
  };
  eventually(arrived, "the sinks to catch up", std::chrono::seconds(40));
  require_equal(small.source, small.pg);
  require_equal(small.source, small.lite);
}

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
  if (circumstance == kStreaming) require_copies_equal(small);
  generator.run(kSteps / 2);
  small.tree.start();
  require_copies_equal(small);
}

void run_seed(uint32_t seed) {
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

void run_seeds(uint32_t first, uint32_t last) {
  for (uint32_t seed = first; seed <= last; ++seed) {
    DYNAMIC_SECTION("seed " << seed) { CHECK_NOTHROW(run_seed(seed)); }
  }
}

// FANLOG_SEEDS=7 or FANLOG_SEEDS=1-200 chooses the seeds.
TEST_CASE("generated DDL and DML leave the copies equal", "[generator]") {
  const char* setting = std::getenv("FANLOG_SEEDS");
  const std::string seeds = setting != nullptr ? setting : "1-8";
  const size_t dash = seeds.find('-');
  const auto first = static_cast<uint32_t>(std::stoul(seeds));
  const auto last = dash == std::string::npos ? first : static_cast<uint32_t>(std::stoul(seeds.substr(dash + 1)));
  REQUIRE(first <= last);
  run_seeds(first, last);
}

TEST_CASE("more generated DDL and DML", "[slow]") { run_seeds(9, 40); }

}  // namespace
}  // namespace fanlog::test
