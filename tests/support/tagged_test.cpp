#include "support/tagged.h"

#include <catch2/catch.hpp>

namespace fanlog::test {
namespace {

using Apples = Tagged<struct ApplesTag>;
using Pears = Tagged<struct PearsTag>;

template <typename Left, typename Right>
constexpr bool kCanBeEqual = requires(Left left, Right right) {
  left == right;
};
template <typename Left, typename Right>
constexpr bool kCanBeOrdered = requires(Left left, Right right) {
  left < right;
};

TEST_CASE("a tagged number is not taken for another kind") {
  STATIC_REQUIRE((kCanBeEqual<Apples, Apples> && kCanBeOrdered<Apples, Apples>));
  STATIC_REQUIRE((!kCanBeEqual<Apples, Pears> && !kCanBeOrdered<Apples, Pears>));
  STATIC_REQUIRE((!std::is_convertible_v<Apples, Pears> && !std::is_convertible_v<uint64_t, Apples>));
  STATIC_REQUIRE((std::is_same_v<decltype(Apples(2) + 1), Apples>));
  STATIC_REQUIRE((std::is_same_v<decltype(Apples(2) - Apples(1)), uint64_t>));
  CHECK(std::numeric_limits<Apples>::max().value() == UINT64_MAX);
}

}  // namespace
}  // namespace fanlog::test
