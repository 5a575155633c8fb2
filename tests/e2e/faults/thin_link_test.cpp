// Links that carry little, and the settings for them.
#include <fmt/core.h>

#include <array>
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

TEST_CASE("a sink loads and follows, and commands work, over the worst link", "[link][slow]") {
  const Proxy link(2000, std::chrono::milliseconds(1500));
  const ScratchDatabase source(PostgresServer::shared());
  source.sql("CREATE TABLE t (id int PRIMARY KEY, v text)");
  const auto insert = [&](int first) {
    source.sql(fmt::format("INSERT INTO t SELECT g, md5(g::text) FROM generate_series({0}, {0} + 999) g", first));
  };
  insert(0);
  Tree tree;
  tree.add_origin("hq", source.url());
  tree.add_sink("till", "hq", "sqlite:till.db");
  tree.put_behind("hq", link.front(), link.back());
  tree.start();
  tree.wait({}, std::chrono::minutes(3));
  insert(1000);
  tree.node("till").settings = "offline_ok = '1h'";
  tree.activate();
  tree.wait({}, std::chrono::minutes(3));
  require_equal(source, SqliteFile(tree.folder() / "till.db"));
  CHECK(tree.status_of("till").state != "unreachable");
}

TEST_CASE("a parent names a limit of open files that it cannot raise, and goes on", "[link]") {
  SmallTree rig;
  // The origin dials the children that it misses, all at once.
  const std::array<SilentPort, 30> absent;
  for (const SilentPort& each : absent) {
    rig.tree.add_relay(fmt::format("at{}", each.port()), "hq").place =
        fmt::format("address = '127.0.0.1:{}'\n", each.port());
  }
  rig.tree.save();
  Command limited = rig.tree.command({"run", "hq"});
  limited.words.insert(limited.words.begin(), {"/usr/bin/prlimit", "--nofile=160"});
  const Process origin(limited);
  for (const char* name : {"hub", "pg", "lite"}) rig.tree.launch(name);
  rig.source.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
  rig.tree.wait({"pg", "lite"});
  CHECK_THAT(rig.tree.await_error("hq", "may open only 160 files"), Catch::Contains("LimitNOFILE"));
  CHECK(rig.on_targets("SELECT count(*) FROM t") == "1");
}

}  // namespace
}  // namespace fanlog::test
