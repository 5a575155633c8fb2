#include "tests/e2e/rig/seeds.h"

#include <catch2/catch.hpp>
#include <cstdlib>
#include <numeric>

#include "support/error.h"

namespace fanlog::test {

uint64_t number_from_environment(const char* name, uint64_t usual) {
  const char* chosen = std::getenv(name);
  return chosen != nullptr && *chosen != '\0' ? std::stoull(chosen) : usual;
}

std::string chosen_seeds(const std::string& usual) {
  const char* setting = std::getenv("FANLOG_SEEDS");
  return setting != nullptr ? setting : usual;
}

std::vector<uint32_t> seeds_in(const std::string& seeds) {
  const size_t dash = seeds.find('-');
  const auto first = static_cast<uint32_t>(std::stoul(seeds));
  const auto last = dash == std::string::npos ? first : static_cast<uint32_t>(std::stoul(seeds.substr(dash + 1)));
  REQUIRE(first <= last);
  std::vector<uint32_t> numbers(last - first + 1);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

void for_each_seed(const std::string& seeds, const std::function<void(uint32_t)>& run) {
  for (const uint32_t seed : seeds_in(seeds)) {
    DYNAMIC_SECTION("seed " << seed) { CHECK_NOTHROW(run(seed)); }
  }
}

void require_copies_equal_or_halt(const SmallTree& small) {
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

}  // namespace fanlog::test
