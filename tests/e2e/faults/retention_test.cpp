// Queues that fill up, keep frames, and lose them.
#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

constexpr uint64_t kMaxQueue = uint64_t{2} << 20U;

struct Shops : SmallTree {
  // It has no key, so a change that is applied twice shows.
  void start() { start_with("CREATE TABLE journal (n int, pad text)"); }

  // In transactions of 100 kB that do not compress.
  void write(int megabytes) {
    std::string script;
    for (int i = 0; i < 10 * megabytes; ++i) {
      script +=
          "INSERT INTO journal SELECT g, (SELECT string_agg(md5(random()::text || g || h), '') "
          "FROM generate_series(1, 32) h) FROM generate_series(1, 100) g;\n";
    }
    source.sql(script);
  }

  std::string status_text() const { return tree.call({"status"}).out; }
};

TEST_CASE_METHOD(Shops, "a dead sink is evicted, and loads again by itself", "[retention]") {
  for (const char* name : {"hq", "hub"}) tree.node(name).settings = "max_queue = '2MiB'";
  start();
  tree.stop("lite");
  write(6);
  tree.wait({"pg"});
  require_equal(source, pg);
  CHECK(tree.status_of("hub").queue_bytes < 2 * kMaxQueue);
  eventually([&] { return contains(status_text(), "hub: warning: evicted lite"); }, "status to show the eviction");

  tree.launch("lite");
  require_copies_equal();
  eventually([&] { return !contains(status_text(), "evicted"); }, "the warning to go");
}

TEST_CASE_METHOD(Shops, "a tree that blocks names the child, and loses nothing", "[retention]") {
  for (const char* name : {"hq", "hub"}) tree.node(name).settings = "max_queue = '2MiB'\nwhen_full = 'block'";
  start();
  tree.stop("lite");
  write(6);
  tree.await_error("hub", "waits for lite");
  CHECK(tree.status_of("hub").queue_bytes < 2 * kMaxQueue);
  tree.launch("lite");
  require_copies_equal();
}

TEST_CASE_METHOD(Shops, "a transaction and a load larger than every queue get through", "[retention][slow]") {
  for (const char* name : {"hq", "hub", "pg", "lite"}) tree.node(name).settings = "max_queue = '2MiB'";
  const std::string rows = "INSERT INTO t SELECT g, md5(g::text) || md5(random()::text) FROM generate_series({}) g";
  start_with("CREATE TABLE t (id int PRIMARY KEY, pad text);" + fmt::format(fmt::runtime(rows), "1, 40000"));
  source.sql(fmt::format(fmt::runtime(rows), "40001, 80000"));
  require_copies_equal();
}

TEST_CASE_METHOD(Shops, "a relay that has lost its disk serves a late sink from the origin's archive", "[retention]") {
  tree.node("hq").settings = "max_queue = '2MiB'\nretention = 'linear'\nkeep = '1s'\narchive = 'old'";
  start();
  write(1);
  tree.wait();
  const std::string versions = row_versions(pg, "journal");
  tree.stop("pg");
  source.sql("CREATE TABLE other (n int)");
  source.sql("INSERT INTO other SELECT g FROM generate_series(1, 10) g");
  tree.wait({"lite"});
  const auto archived = [&] {
    return std::distance(std::filesystem::recursive_directory_iterator(tree.folder() / "old/hq/hq"), {}) > 1;
  };
  eventually(archived, "a segment in the archive");

  tree.stop("hub");
  std::filesystem::remove_all(tree.data_of("hub"));
  tree.launch("hub");
  tree.wait({"lite"});
  tree.launch("pg");
  require_copies_equal();
  CHECK(row_versions(pg, "journal") == versions);
}

}  // namespace
}  // namespace fanlog::test
