#include <catch2/catch.hpp>

#include "origin/postgres/wal/read_pace.h"
#include "origin/postgres/wal/repeated_head.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;
using pg_source::ReadPace;
using pg_source::RepeatedHead;

TEST_CASE("only a busy walsender is left alone, and for long only behind a narrow window") {
  const bool narrow = GENERATE(false, true);
  ReadPace pace(narrow);
  ReadPace::Time now;
  const auto feed = [&](size_t messages_a_millisecond) {
    for (int i = 0; i < 250; ++i) pace.count(messages_a_millisecond, now += 1ms);
  };
  feed(3);
  CHECK(pace.nap(false) == 0ms);
  CHECK(pace.nap(true) == 0ms);
  feed(20);
  CHECK(pace.nap(false) == 8ms);
  CHECK(pace.nap(true) == (narrow ? 16ms : 8ms));
  feed(100);
  CHECK(pace.nap(false) == (narrow ? 16ms : 8ms));
  pace.count(3, now + 1s);
  CHECK(pace.nap(false) == 0ms);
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
