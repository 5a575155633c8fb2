#include <catch2/catch.hpp>

#include "support/error.h"
#include "tests/fuzz/target.h"

namespace fanlog::fuzz {

TEST_CASE("each parser accepts its seeds, and throws only an Error when they are cut short") {
  for (const Target& target : {frames_target(), link_target(), topology_target(), where_target(), source_target(),
                               binlog_target(), ddl_target()}) {
    for (const Parser& parser : target) {
      for (const std::string& seed : parser.seeds) {
        CAPTURE(parser.name, seed);
        CHECK_NOTHROW(parser.parse(seed));
        for (size_t size = 0; size < seed.size(); size += 1 + seed.size() / 20) {
          try {
            parser.parse(seed.substr(0, size));
          } catch (const Error&) {
            // Any other exception fails the test.
          }
        }
      }
    }
  }
}

}  // namespace fanlog::fuzz
