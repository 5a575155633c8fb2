#include "support/persistent_map.h"

#include <algorithm>
#include <catch2/catch.hpp>
#include <map>
#include <random>

namespace fanlog {
namespace {

// A key that counts how often it is compared, which is the map's work.
struct CountedKey {
  static inline size_t comparisons = 0;
  int number = 0;

  bool operator==(const CountedKey& other) const { return ++comparisons, number == other.number; }
  bool operator<(const CountedKey& other) const { return ++comparisons, number < other.number; }
};

}  // namespace
}  // namespace fanlog

template <>
struct std::hash<fanlog::CountedKey> {
  size_t operator()(const fanlog::CountedKey& key) const { return static_cast<size_t>(key.number); }
};

namespace fanlog {
namespace {

TEST_CASE("a persistent map and its old copies agree with plain maps") {
  constexpr int kKeys = 60;
  std::mt19937 random(1);
  std::vector<std::pair<PersistentMap<int, int>, std::map<int, int>>> versions(1);
  for (int step = 0; step < 2000; ++step) {
    auto [map, model] = versions[versions.size() - 1 - random() % std::min<size_t>(versions.size(), 3)];
    const int key = static_cast<int>(random() % kKeys);
    if (random() % 3 == 0) {
      map.erase(key);
      model.erase(key);
    } else {
      map.set(key, model[key] = 1 + static_cast<int>(random() % 3));
    }
    REQUIRE(map.size() == model.size());
    REQUIRE(std::equal(map.begin(), map.end(), model.begin(), model.end()));

    const auto& [old_map, old_model] = versions[random() % versions.size()];
    std::vector<int> expected;
    for (int each = 0; each < kKeys; ++each) {
      if (map.get(each) != (old_model.contains(each) ? old_model.at(each) : 0)) expected.push_back(each);
    }
    REQUIRE(map.differing_keys(old_map) == expected);
    REQUIRE((map == old_map) == (model == old_model));
    versions.emplace_back(map, model);
  }
}

TEST_CASE("a change of a large persistent map, and finding it again, look at few keys") {
  PersistentMap<CountedKey, int> large;
  for (int number = 0; number < 20'000; ++number) large.set({number * 2}, 0);
  CountedKey::comparisons = 0;
  PersistentMap<CountedKey, int> changed = large;
  changed.set({777}, 1);
  changed.set({12'000}, 1);
  changed.erase({30'000});
  CHECK(changed.differing_keys(large).size() == 3);
  CHECK(CountedKey::comparisons < 1000);
}

}  // namespace
}  // namespace fanlog
