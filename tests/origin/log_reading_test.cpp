#include <catch2/catch.hpp>

#include "origin/postgres/wal/read_pace.h"
#include "origin/postgres/wal/repeated_head.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;
using pg_source::ReadPace;
using pg_source::RepeatedHead;

// A walsender that sends transactions of one row, and a reader that asks for a nap after each.
struct PacedWalsender {
  // Each commit is `on_its_way` until it is sent. Returns the longest nap.
  ReadPace::Time commit(ReadPace::Time duration, ReadPace::Time gap, ReadPace::Time on_its_way) {
    ReadPace::Time longest{};
    for (const ReadPace::Time end = now + duration; now < end;) {
      now += gap;
      pace.note_data(now, now - on_its_way);
      pace.note_data(now);
      pace.note_data(now);
      pace.note_keepalive(now);
      longest = std::max(longest, pace.begin_nap(false));
    }
    return longest;
  }

  ReadPace pace{true};
  ReadPace::Time now = 1000h;
};

TEST_CASE_METHOD(PacedWalsender, "a source with time to spare is read with no nap") {
  CHECK(commit(10s, 1ms, 400us) == 0ms);
  CHECK(commit(10s, 500us, 200us) == 0ms);
  // The source stalls, and its clients then make up for that.
  CHECK(commit(100ms, 100ms, 100ms) == 0ms);
  CHECK(commit(100ms, 400us, 400us) == 0ms);
  // These commits are asynchronous.
  CHECK(commit(10s, 10ms, 200ms) == 0ms);
}

TEST_CASE_METHOD(PacedWalsender, "naps grow while the source is saturated, and end with its load") {
  const auto [gap, on_its_way] = GENERATE(table<ReadPace::Time, ReadPace::Time>({{1ms, 1ms}, {100us, 20us}}));
  CHECK(commit(5s, gap, on_its_way) == 100ms);
  CHECK(pace.begin_nap(true) == 10ms);
  commit(2s, 1ms, 300us);
  CHECK(pace.begin_nap(false) == 0ms);

  pace = ReadPace(false);
  CHECK(commit(5s, gap, on_its_way) == 10ms);
}

TEST_CASE_METHOD(PacedWalsender, "a nap that stalls the walsender is halved") {
  REQUIRE(commit(5s, 100us, 100us) == 100ms);
  pace.note_data(now += 1ms);
  CHECK(pace.is_catching_up());
  pace.note_data(now += 100ms);
  CHECK_FALSE(pace.is_catching_up());
  CHECK(pace.begin_nap(false) == 50ms);

  // One that only waited for a processor has gone on before the nap's end.
  REQUIRE(commit(5s, 100us, 100us) == 100ms);
  pace.note_data(now += 1ms);
  pace.note_data(now += 40ms);
  for (int i = 0; i < 10'000; ++i) pace.note_data(now += 10us);
  CHECK(pace.begin_nap(false) == 100ms);
}

TEST_CASE("a second bulk read goes on only after the very messages of the first") {
  const auto [second, taken, agrees] = GENERATE(table<std::string, std::string, bool>({{"SRabEcd", "cd", true},
                                                                                       {"SRaRYbERcd", "Rcd", true},
                                                                                       {"SRabE", "", true},
                                                                                       {"SRbaEcd", "", false},
                                                                                       {"SRabcEd", "", false},
                                                                                       {"SRab", "", false}}));
  RepeatedHead head;
  const auto read = [&](std::string_view messages) {
    std::string news;
    for (const char& message : messages) {
      if (head.judge({&message, 1}) == RepeatedHead::Verdict::New) news += message;
    }
    return news;
  };
  REQUIRE(read("SRabE") == "SRabE");
  head.begin_second_read();
  CHECK(read(second) == taken);
  CHECK(head.agrees() == agrees);
}

}  // namespace
}  // namespace fanlog::test
