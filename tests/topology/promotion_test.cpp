#include "topology/promotion.h"

#include <catch2/catch.hpp>

#include "tools/fanlog/node/connectors.h"

namespace fanlog {
namespace {

std::string promoted(const std::string& text, const std::string& sink, bool forced = false) {
  return promoted_text(text, parse_topology_file(text, "/no/fanlog.toml", database_kinds()), sink, forced);
}

constexpr const char* kFile = R"(# The shop.
[origin.hq]  # in the cellar
address = "hq:1"
source  = "dbname=source"
exclude = [
  "public.tmp_*",  # scratch
]

[relay.eu]
address = "eu:1"
from = "hq"

[relay.us]
address = "us:1"
from = "hq"

[sink.paris]
from = ["eu", "us"]
target = "dbname=target"
max_queue = "1GiB"
privileges = true

[sink.till]
from = "hq"
target = "sqlite:till.db"
)";

TEST_CASE("a promotion turns the links round, and moves the keys of each role") {
  CHECK(promoted(kFile, "paris") == R"(# The shop.
[sink.hq]  # in the cellar
address = "hq:1"
target  = "dbname=source"
from = ["eu", "us"]
privileges = true

[relay.eu]
address = "eu:1"
from = "paris"

[relay.us]
address = "us:1"
from = "paris"

[origin.paris]
source = "dbname=target"
max_queue = "1GiB"
stream = "hq"
exclude = [
  "public.tmp_*",  # scratch
]

[sink.till]
from = "hq"
target = "sqlite:till.db"
)");
}

TEST_CASE("a forced promotion gives the origin's other children a parent that they can dial") {
  CHECK_THAT(promoted(kFile, "paris", true), Catch::Contains("[sink.till]\nfrom = \"eu\""));
}

TEST_CASE("a file that cannot be rewritten line by line is refused") {
  CHECK_THROWS_WITH(promoted(R"(
    origin.hq = { address = "hq:1", source = "dbname=a" }
    sink.paris = { from = "hq", target = "dbname=b" })",
                             "paris"),
                    Catch::Contains("cannot rewrite") && Catch::Contains("and spell out there what the sink"));
}

}  // namespace
}  // namespace fanlog
