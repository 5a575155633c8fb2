#include "origin/postgres/ddl_capture.h"

#include <catch2/catch.hpp>

namespace fanlog::test {
namespace {

TEST_CASE("an origin's own `ddl` overrides the one in [defaults]") {
  using pg_source::DdlCapture;
  const auto capture_of = [](const char* by_default, const char* own) {
    return pg_source::ddl_capture_of({.settings = {{.key = "ddl", .text = by_default}, {.key = "ddl", .text = own}}});
  };
  CHECK(capture_of("poll", "auto") == DdlCapture::Auto);
  CHECK(capture_of("poll", "triggers") == DdlCapture::Triggers);
  CHECK(capture_of("auto", "poll") == DdlCapture::Poll);
}

}  // namespace
}  // namespace fanlog::test
