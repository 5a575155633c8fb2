#include "origin/capture_relapse.h"

#include <catch2/catch.hpp>

namespace fanlog {

TEST_CASE("a failure of capture is over only when a try has got past it") {
  using namespace std::chrono_literals;
  CaptureRelapse relapse;
  Instant now;
  CHECK(relapse.note_progress(100, 900, now));
  relapse.note_failure(now += 24h);

  SECTION("tries that end at the same record do not clear it") {
    for (int attempt = 0; attempt < 3; ++attempt) {
      CHECK_FALSE(relapse.note_progress(50, 900, now));
      CHECK_FALSE(relapse.note_progress(100, 900, now += 1s));
      relapse.note_failure(now);
    }
    CHECK_FALSE(relapse.note_progress(50, 900, now));
    // This try may only have been looked at a little later than the others.
    CHECK_FALSE(relapse.note_progress(110, 900, now += 1s));
    CHECK(relapse.note_progress(500, 900, now += 2s));
  }
  SECTION("an idle source has nothing further to read") {
    CHECK_FALSE(relapse.note_progress(100, 100, now));
    CHECK(relapse.note_progress(100, 100, now += 1s));
  }
}

}  // namespace fanlog
