#include "origin/stream/lane_writer.h"

#include <catch2/catch.hpp>
#include <map>
#include <random>

namespace fanlog {
namespace {

struct Seen {
  TransactionId transaction;
  TableId table;
  std::string row;

  bool operator==(const Seen&) const = default;
};

struct WrittenLane {
  LaneWriter::Output output() {
    return {[this] { return key; }, [this](const Frame& frame) { frames.push_back(frame); }};
  }

  // The committed changes in the source's order, as a sink would read them.
  std::vector<Seen> read() const {
    std::vector<Seen> seen;
    size_t committed = 0;
    SectionDecoder decoder;
    for (const Frame& frame : frames) {
      std::map<uint32_t, Seen> in_order;
      for (size_t i = 0; i < frame.header().sections.size(); ++i) {
        if (frame.header().sections[i].kind == SectionKind::Control) continue;
        const RowSection section = decoder.rows(frame, i).value_or(RowSection());
        for (const auto& [commit, first, count] : section.transactions) {
          for (size_t k = first; k < first + count; ++k) {
            in_order[section.order[k]] = {commit.transaction, section.table, std::string(section.changes[k].after)};
          }
        }
      }
      for (auto& [order, change] : in_order) seen.push_back(std::move(change));
      if (frame.header().part == Part::Abort) seen.resize(committed);
      if (frame.header().oldest_open > frame.header().number) committed = seen.size();
    }
    seen.resize(committed);
    return seen;
  }

  SecretKey key = SecretKey::generate();
  std::vector<Frame> frames;
};

const std::vector<Route> kRoutes{{1, {5}, {1}}, {2, {5, 6}, {1, 2}}, {3, {6}, {}}};

}  // namespace

TEST_CASE("each of many sinks gets its own load step") {
  WrittenLane lane;
  LaneWriter::Output output = lane.output();
  output.limits.frame_bytes = 20'000;
  LaneWriter writer(FrameHeader{.epoch = 1, .lane = 5}, output);
  std::map<SinkId, LoadStep> steps;
  for (uint32_t sink = 1; sink <= 500; ++sink) steps[SinkId(sink)] = {.table = 3, .attempts = {sink + 1000}};
  writer.begin({});
  writer.put_own_steps(steps);
  writer.commit({});
  REQUIRE(lane.frames.size() > 3);

  for (const uint32_t sink : {1, 250, 500}) {
    std::vector<uint64_t> attempts;
    SectionDecoder decoder;
    for (const Frame& whole : lane.frames) {
      const Frame frame = whole.only_for({SinkId(sink)});
      CHECK(frame.bytes().size() < 700);
      for (size_t i = 0; i < frame.header().sections.size(); ++i) {
        const auto step = std::get<LoadStep>(decoder.event(frame, i).value());
        attempts.insert(attempts.end(), step.attempts.begin(), step.attempts.end());
      }
    }
    CHECK(attempts == std::vector<uint64_t>{sink + 1000});
  }
}

TEST_CASE("a lane gives back every committed change in order, and no other") {
  const int seed = GENERATE(range(1, 9));
  CAPTURE(seed);
  std::mt19937 random(static_cast<unsigned>(seed));
  WrittenLane lane;
  LaneWriter writer(FrameHeader{.epoch = 1}, lane.output());
  std::vector<Seen> expected;
  for (TransactionId transaction = 1; transaction <= 60; ++transaction) {
    const size_t before = expected.size();
    const SourcePosition position{{static_cast<char>(transaction)}};
    writer.begin({.transaction = transaction, .source_position = position});
    for (auto left = random() % 6; left > 0; --left) {
      const Route& route = kRoutes[random() % kRoutes.size()];
      const size_t size = random() % 10 == 0 ? random() % 2'500'000 : random() % 100;
      expected.push_back({transaction, route.table, std::string(size, static_cast<char>(random()))});
      writer.put(route, {Operation::Insert, {}, expected.back().row});
      if (random() % 20 == 0) writer.put_event(TableReload{{1}}, {});
      if (random() % 10 == 0) writer.flush();
    }
    if (random() % 5 == 0) {
      writer.abort();
      expected.resize(before);
    } else {
      writer.commit(position);
    }
  }
  writer.flush();
  CHECK((lane.read() == expected));
  for (size_t i = 1; i < lane.frames.size(); ++i) {
    REQUIRE(lane.frames[i].header().number == i);
    REQUIRE(lane.frames[i].header().previous == lane.frames[i - 1].hash());
    for (const SectionInfo& section : lane.frames[i].header().sections) REQUIRE(section.raw_size < kMaxFrameBytes / 2);
  }
}

TEST_CASE("small transactions share a frame") {
  WrittenLane lane;
  LaneWriter writer(FrameHeader(), lane.output());
  for (TransactionId transaction = 0; transaction < 100; ++transaction) {
    writer.begin({.transaction = transaction});
    writer.put(kRoutes[0], {Operation::Insert, {}, "row"});
    writer.commit({"end"});
  }
  writer.flush();
  REQUIRE(lane.frames.size() == 1);
  CHECK(lane.frames[0].header().total_changes == 100);
  CHECK(lane.frames[0].header().source_position.bytes == "end");
}

TEST_CASE("a restart aborts the open transaction, whose position was never passed") {
  WrittenLane lane;
  LaneWriter writer(FrameHeader{.source_position = "a"}, lane.output());
  writer.begin({.transaction = 1, .source_position = "b"});
  writer.put(kRoutes[0], {Operation::Insert, {}, std::string(3'000'000, 'x')});
  const LaneWriter restarted(Frame(lane.frames.back()), lane.output());
  CHECK(lane.frames.back().header().part == Part::Abort);
  CHECK(restarted.source_position().bytes == "a");
  CHECK(lane.read().empty());
}

}  // namespace fanlog
