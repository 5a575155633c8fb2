#include <catch2/catch.hpp>

#include "origin/load/lane_pace.h"
#include "origin/load/load_failures.h"
#include "origin/load/step_spool.h"
#include "tests/harness/temp_dir.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kMebibyte = uint64_t{1} << 20U;

// A lane whose steps are one frame of a mebibyte each.
struct PacedLane {
  void pass(Instant::duration time) {
    pace.note_sinks(sinks, now += time);
    while (pace.takes_step()) {
      ++sent;
      pace.note_sent(sent, sent * kMebibyte);
    }
  }

  Instant now;
  LanePace pace{1024, now};
  LanePace::Sinks sinks;
  FrameNumber sent = 0;
};

TEST_CASE_METHOD(PacedLane, "a lane leads a fast sink by much, and a slow one by little") {
  for (int round = 0; round < 10; ++round) {
    pass(100ms);
    sinks.fastest = sinks.slowest = sent;
  }
  pass(100ms);
  CHECK(sent - sinks.fastest == 256);
  for (int round = 0; round < 300; ++round) {
    sinks.slowest = ++sinks.fastest;
    pass(20s);
  }
  CHECK(sent - sinks.fastest == 4);
  CHECK_FALSE(pace.is_held_by_slowest());
}

TEST_CASE_METHOD(PacedLane, "a lane takes an eighth of a queue, and notices that one sink holds another back") {
  sinks.smallest_queue = 80 * kMebibyte;
  for (int round = 0; round < 100; ++round) pass(100ms);
  CHECK(sent == 10);
  CHECK_FALSE(pace.is_held_by_slowest());
  sinks.fastest = sent;
  for (int round = 0; round < 100; ++round) pass(100ms);
  CHECK(sent == 10);
  CHECK(pace.is_held_by_slowest());
}

TEST_CASE("a spool gives its steps back in order, and so does a copy of it") {
  const test::TempDir folder;
  StepSpool spool(real_file_system(), folder.path() / "spool");
  const std::string large(5 * kMebibyte + 7, 'x');
  const std::vector<std::vector<Cell>> rows{
      {Cell::value("a"), Cell::null()}, {}, {Cell::value(large), Cell::value("")}};
  for (uint64_t index = 0; index < 8; ++index) {
    for (const std::vector<Cell>& row : rows) spool.add_row(row);
    spool.end_step({.rows_expected = index});
  }
  CHECK(real_file_system().list(folder.path()).empty());
  StepSpool copy = spool;
  for (StepSpool* reader : {&spool, &copy}) {
    for (uint64_t index = 0; index < 8; ++index) {
      std::string bytes;
      REQUIRE(reader->take_step(bytes).rows_expected == index);
      ByteReader packed(bytes);
      std::vector<Cell> taken;
      for (const std::vector<Cell>& row : rows) {
        StepSpool::take_row(packed, taken);
        REQUIRE((taken == row));
      }
      CHECK(packed.done());
    }
    CHECK(reader->empty());
  }
}

TEST_CASE("a spool keeps binary rows apart from text") {
  const test::TempDir folder;
  StepSpool spool(real_file_system(), folder.path() / "spool");
  const std::string large(2 * kMebibyte + 7, 'x');
  const std::vector<BinaryRows> batches{{{{1, 23}, {4, 25}}, 2, "two rows"}, {{{1, 23}, {4, 25}}, 1, large}};
  for (const BinaryRows& rows : batches) spool.add_binary_rows(rows);
  spool.end_step({});
  spool.add_row({Cell::value("a")});
  spool.end_step({});
  REQUIRE(spool.is_next_binary());
  std::string bytes;
  spool.take_step(bytes);
  ByteReader packed(bytes);
  for (const BinaryRows& rows : batches) {
    const BinaryRows taken = StepSpool::take_binary_rows(packed);
    CHECK((taken.columns == rows.columns && taken.count == rows.count && taken.bytes == rows.bytes));
  }
  CHECK(packed.done());
  CHECK_FALSE(spool.is_next_binary());
  CHECK_FALSE(spool.has_binary_rows());
}

TEST_CASE("a failing load is tried ever more rarely, and shown until it has come further") {
  Troubles troubles;
  LoadFailures failures(troubles);
  const Trouble trouble{.activity = Activity::Load, .subject = "t", .cause = "a page is damaged"};
  const Instant now;
  failures.note_failure(1, trouble, 500, now);
  CHECK(troubles.list().empty());
  CHECK(failures.allows_try(1, now + 1s));
  for (int i = 0; i < 10; ++i) failures.note_failure(1, trouble, 500, now);
  CHECK_FALSE(failures.allows_try(1, now + 9s));
  CHECK(failures.allows_try(2, now));

  failures.note_progress(1, 500);
  failures.forget_unwanted({1}, now + 1h);
  CHECK(troubles.list().size() == 1);
  SECTION("it comes further") { failures.note_progress(1, 501); }
  SECTION("no sink wants it") { failures.forget_unwanted({2}, now + 2h); }
  CHECK(troubles.list().empty());
}

}  // namespace
}  // namespace fanlog
