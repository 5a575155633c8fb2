#include "relay/transfer/send_window.h"

#include <catch2/catch.hpp>

namespace fanlog::test {
namespace {

TEST_CASE("a window that drains does not wait for the credit of a cancelled pull") {
  link::SendWindow window;
  const Instant start = Instant() + std::chrono::hours(1);
  const Instant later = start + std::chrono::minutes(1);
  window.on_sent({1, 100'000}, 100'000, true, start);
  window.on_sent({2, 100}, 100, true, later);
  REQUIRE_FALSE(window.has_room(true, true, later + std::chrono::minutes(1)));
  window.on_cancel();
  CHECK(window.has_room(true, true, later));
}

}  // namespace
}  // namespace fanlog::test
