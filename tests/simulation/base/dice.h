#pragma once

#include <chrono>
#include <iterator>
#include <random>

namespace fanlog::test {

// A run's only source of chance. It avoids the standard distributions, which differ between libraries.
struct Dice {
  uint32_t below(size_t limit) { return static_cast<uint32_t>(engine() % limit); }
  bool one_in(size_t count) { return below(count) == 0; }
  std::chrono::milliseconds up_to(std::chrono::milliseconds limit) {
    return std::chrono::milliseconds(1 + below(static_cast<size_t>(limit.count())));
  }
  template <typename Items>
  auto& pick(Items& items) {
    return *std::next(items.begin(), below(items.size()));
  }

  std::mt19937 engine;
};

}  // namespace fanlog::test
