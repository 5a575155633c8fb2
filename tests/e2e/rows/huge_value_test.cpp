// The memory that one huge value takes on its way. FANLOG_VALUE_MB sets its size.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <cstdlib>
#include <map>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
// A sanitizer keeps freed memory and shadows the rest, so only the copies' equality is checked.
constexpr bool kMeasuresMemory = false;
#else
constexpr bool kMeasuresMemory = true;
#endif

struct HugeValueTree : SmallTree {
  // `key` is the constraint of the table's first column, if any.
  void start_for(const std::string& column_type, const std::string& key) {
    type = column_type;
    tree.add_sink("lines", "hub", "jsonl:lines");
    start_with(fmt::format("CREATE TABLE film (id int {}, reel {}); ALTER TABLE film ALTER reel SET STORAGE EXTERNAL",
                           key, type));
    for (auto& [node, bytes] : at_rest) bytes = tree.peak_memory_of(node);
  }

  // A value whose text has `size` bytes. COPY has to escape it.
  std::string value(int seed) const {
    const std::string text = fmt::format("repeat(md5('{}') || E'\\n\\\\ \"é..', {})", seed, size / 40);
    return type == "text" ? text : fmt::format("convert_to(repeat(md5('{}'), {}), 'UTF8')", seed, size / 64);
  }

  void insert(int id) const { source.sql(fmt::format("INSERT INTO film VALUES ({}, {})", id, value(id))); }
  void update(int id, int seed) const {
    source.sql(fmt::format("UPDATE film SET reel = {} WHERE id = {}", value(seed), id));
  }

  // `values` is how many of them the largest change so far had.
  void check(const std::string& step, uint64_t values = 1) const {
    INFO(step);
    tree.wait({}, std::chrono::minutes(5));
    const std::string hashes = "SELECT id, md5(reel) FROM film ORDER BY id";
    CHECK(pg.sql(hashes) == source.sql(hashes));
    const std::string ends = "SELECT id, length(reel), {} FROM film ORDER BY id";
    const std::string end = "substr(reel, length(reel) - 39)";
    const std::string end_as_bytes = type == "text" ? fmt::format("convert_to({}, 'UTF8')", end) : end;
    CHECK(lite.sql(fmt::format(fmt::runtime(ends), fmt::format("lower(hex({}))", end))) ==
          source.sql(fmt::format(fmt::runtime(ends), fmt::format("encode({}, 'hex')", end_as_bytes))));
    for (const auto& [node, before] : at_rest) {
      INFO(node);
      if (kMeasuresMemory) CHECK(tree.peak_memory_of(node) <= before + 3 * values * size);
    }
  }

  static uint64_t chosen_size() {
    const char* megabytes = std::getenv("FANLOG_VALUE_MB");
    return (megabytes != nullptr ? std::stoull(megabytes) : 100) * 1'000'000;
  }

  const uint64_t size = chosen_size();
  std::string type;
  std::map<std::string, uint64_t> at_rest{{"hq", 0}, {"pg", 0}, {"lite", 0}, {"lines", 0}};
};

TEST_CASE_METHOD(HugeValueTree, "a huge value is streamed and loaded in three times its size", "[huge]") {
  start_for("text", "PRIMARY KEY");
  insert(1);
  check("a streamed insert");
  tree.run({"reload", "*"});
  check("a load");
}

TEST_CASE_METHOD(HugeValueTree, "huge values take no more memory when they follow each other", "[huge][slow]") {
  start_for(GENERATE("text", "bytea"), "PRIMARY KEY");
  tree.stop("hq");
  insert(1);
  insert(2);
  update(1, 3);
  tree.launch("hq");
  check("a backlog");
  update(2, 4);
  check("a streamed update");
  source.sql(
      fmt::format("BEGIN; SAVEPOINT s; INSERT INTO film VALUES (5, {}); ROLLBACK TO s;"
                  "INSERT INTO film VALUES (6, {}); COMMIT",
                  value(5), value(6)));
  check("a transaction that is sent from the origin's copy");
  tree.run({"reload", "*"});
  check("a load");
}

TEST_CASE_METHOD(HugeValueTree, "a huge row of a table without a key is found", "[huge][slow]") {
  start_for("text", "");
  insert(1);
  check("an insert");
  update(1, 2);
  check("an update, which has the old row too", 2);
  source.sql("DELETE FROM film");
  check("a delete", 2);
}

}  // namespace
}  // namespace fanlog::test
