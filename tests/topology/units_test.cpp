#include "support/text/units.h"

#include <catch2/catch.hpp>

namespace fanlog {
namespace {

using namespace std::chrono_literals;

TEST_CASE("sizes are read as people type them") {
  CHECK(parse_size("512") == 512U);
  CHECK(parse_size("10GB") == 10'000'000'000U);
  CHECK(parse_size("10 GiB") == uint64_t{10} << 30U);
  CHECK(parse_size(" 1.5k ") == 1536U);
  for (const char* wrong : {"", "GB", "-1GB", "1,5GB", "1.2.3", "1e9", "10 GB 5", "10 gigs", "99999999999TB"}) {
    CAPTURE(wrong);
    CHECK_FALSE(parse_size(wrong));
  }
}

TEST_CASE("durations are read as people type them") {
  CHECK(parse_duration("0") == 0s);
  CHECK(parse_duration("250ms") == 250ms);
  CHECK(parse_duration("1m30s") == 90s);
  CHECK(parse_duration("1.5 Hours") == 90min);
  CHECK(parse_duration("1w 7d") == 14 * 24h);
  for (const char* wrong : {"", "90", "1m30", "s", "-1s", "1 month", "1:30", "9999999d"}) {
    CAPTURE(wrong);
    CHECK_FALSE(parse_duration(wrong));
  }
}

TEST_CASE("figures are shown short") {
  CHECK(format_size(0) == "0 B");
  CHECK(format_size(1536) == "1.5 KiB");
  CHECK(format_size((1U << 20U) - 1) == "1.0 MiB");
  CHECK(format_size(120U << 20U) == "120 MiB");
  CHECK(format_duration(4ms) == "4 ms");
  CHECK(format_duration(1500ms) == "1.5 s");
  CHECK(format_duration(59999ms) == "1m");
  CHECK(format_duration(125s) == "2m05s");
  CHECK(format_duration(7 * 24h) == "7d");
  CHECK(format_count(950) == "950");
  CHECK(format_count(12345) == "12.3k");
}

}  // namespace
}  // namespace fanlog
