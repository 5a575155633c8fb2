// The settings for links that carry little.
#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"
#include "tests/harness/proxy.h"

namespace fanlog::test {
namespace {

TEST_CASE("zstd sends less, and max_rate holds one child back until it is lifted", "[link]") {
  Proxy link;
  SmallTree rig;
  rig.tree.put_behind("hq", link.front(), link.back());
  rig.tree.node("hq").settings = "seal = true";
  rig.start_with("CREATE TABLE t (id int, v text)");
  // Hex digits have no repeats for lz4 to find, and half the entropy of bytes.
  const std::string megabyte =
      "INSERT INTO t SELECT g, (SELECT string_agg(md5(random()::text || g || h), '') FROM generate_series(1, 32) h) "
      "FROM generate_series(1, 1000) g";
  const auto bytes_for_a_megabyte = [&] {
    const uint64_t before = link.bytes_served();
    rig.source.sql(megabyte);
    rig.tree.wait({"pg"});
    return link.bytes_served() - before;
  };
  CHECK(bytes_for_a_megabyte() > 900'000);

  rig.tree.node("hq").settings += "\ncompression = 'zstd'";
  rig.tree.node("lite").settings = "max_rate = '1kB/s'";
  rig.tree.activate();
  rig.tree.wait({"pg"});
  CHECK(bytes_for_a_megabyte() < 700'000);
  // It would take many minutes.
  CHECK(rig.tree.call({"wait", "lite", "--timeout", "1s"}).status != 0);

  rig.tree.node("lite").settings = "max_rate = '2MB/s'";
  rig.tree.activate();
  rig.tree.run({"reload", "lite"});
  rig.require_copies_equal();
}

}  // namespace
}  // namespace fanlog::test
