#include <catch2/catch.hpp>
#include <thread>

#include "relay/queue/disk_queue.h"
#include "relay/queue/notice_lane.h"
#include "relay/queue/record.h"
#include "scheme/handover_state.h"
#include "tests/harness/temp_dir.h"
#include "tests/queue/frame_maker.h"
#include "tests/simulation/fakes/memory_disk.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

struct SmallQueue {
  SmallQueue() { reopen(); }

  void reopen() {
    queue.reset();
    queue.emplace(
        disk, "/q",
        DiskQueue::Options{.segment_bytes = 4000, .cache_bytes = 5000, .zeros_ahead = 1000, .is_origin = is_origin});
  }

  void append(int count) {
    for (int i = 0; i < count; ++i) {
      queue->append(live.next());
      queue->sync_live();
    }
  }

  LaneState state() const { return queue->state(kLiveLane).value(); }
  std::string& segment(size_t index) { return disk.contents("/q/live/" + disk.list("/q/live").at(index).name).now; }
  std::string& last_segment() { return segment(disk.list("/q/live").size() - 1); }

  SecretKey key = SecretKey::generate();
  FrameMaker live{key};
  bool is_origin = true;
  MemoryDisk disk;
  std::optional<DiskQueue> queue;
};

TEST_CASE_METHOD(SmallQueue, "frames are read from any place, before and after a restart") {
  CHECK_FALSE(queue->state(kLiveLane));
  const auto early = queue->read(kLiveLane, 0);
  CHECK_FALSE(early->next());
  append(60);
  CHECK(early->next()->header().number == 0);
  for (int run = 0; run < 2; ++run) {
    for (FrameNumber from = 0; from <= live.count(); ++from) REQUIRE(live.is_held_by(*queue, from));
    CHECK(queue->newest(kLiveLane)->header().number == live.count() - 1);
    CHECK(state().synced == live.count());
    reopen();
    append(5);
  }
}

TEST_CASE_METHOD(SmallQueue, "a lane starts at any number, and takes only the frame that follows") {
  live = FrameMaker(key, {.epoch = 7, .number = 500});
  append(1);
  CHECK(state().first == 500);
  CHECK_THROWS_AS(queue->read(kLiveLane, 499)->next(), FrameLost);

  FrameMaker fork = live;
  append(1);
  CHECK_THROWS_WITH(queue->append(fork.next(1)), Contains("does not follow"));
  CHECK_THROWS_WITH(queue->append(fork.next()), Contains("does not follow"));
  const Hash newest = queue->newest(kLiveLane)->hash();
  CHECK_THROWS(queue->append(FrameMaker(key, {.epoch = 8, .number = 502, .previous = newest}).next()));
  append(1);
  CHECK(live.is_held_by(*queue, 500));
}

TEST_CASE("a power cut loses no synced frame and leaves a lane that goes on") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    SmallQueue test;
    std::vector<FrameMaker> before{test.live};
    FrameNumber first = 0;
    for (int cut = 0; cut < 6; ++cut) {
      for (unsigned steps = 1 + random() % 20; steps > 0; --steps) {
        test.queue->append(test.live.next(1 + random() % 1500));
        before.push_back(test.live);
        if (random() % 6 == 0) test.queue->sync_live();
        if (random() % 9 == 0) test.queue->trimmer().trim(kLiveLane, FrameNumber(random() % test.live.count()));
        test.queue->tidy();
      }
      const LaneState promised = test.state();
      first = promised.first;
      test.queue.reset();
      test.disk.lose_power(random);
      test.reopen();

      const LaneState found = test.queue->state(kLiveLane).value_or(LaneState{});
      REQUIRE(found.next >= promised.synced);
      REQUIRE(found.synced == found.next);
      before.erase(before.begin() + static_cast<long>(found.next) + 1, before.end());
      test.live = before.back();
      if (found.next != 0) REQUIRE(test.live.is_held_by(*test.queue, first));
    }
  }
}

TEST_CASE_METHOD(SmallQueue, "what survives a kill is synced before it is trusted") {
  for (int i = 0; i < 30; ++i) queue->append(live.next());
  reopen();
  queue.reset();
  std::mt19937 random(1);
  disk.lose_power(random);
  reopen();
  CHECK(live.is_held_by(*queue));
}

TEST_CASE_METHOD(SmallQueue, "damage to a synced frame is never cut as a torn tail") {
  append(5);
  const size_t record = kRecordHeaderBytes + queue->newest(kLiveLane)->bytes().size();
  const size_t mark = last_segment().rfind(kRecordMagic);
  const size_t place = GENERATE_COPY(size_t{0}, size_t{100}, mark - record + 5, mark - 1);
  last_segment()[place] ^= 1;
  CHECK_THROWS_WITH(reopen(), Contains("is damaged") && Contains("delete /q"));
}

TEST_CASE_METHOD(SmallQueue, "a start reads only the tail, and older damage shows when it is read") {
  append(400);
  segment(0)[100] ^= 1;
  disk.remove("/q/live/" + disk.list("/q/live")[2].name);
  disk.bytes_read = 0;
  reopen();
  CHECK(disk.bytes_read < 12'000);
  CHECK_THROWS_AS(queue->read(kLiveLane, 0)->next(), FrameLost);
  CHECK_THROWS_AS(live.is_held_by(*queue, 1), FrameLost);
  CHECK(live.is_held_by(*queue, 100));
}

TEST_CASE_METHOD(SmallQueue, "an origin notices that its last segment is gone") {
  append(60);
  disk.remove("/q/live/" + disk.list("/q/live").back().name);
  CHECK_THROWS_WITH(reopen(), Contains("is damaged or gone"));
}

TEST_CASE_METHOD(SmallQueue, "other nodes cut a damaged tail, to fetch it again") {
  is_origin = false;
  append(60);
  last_segment()[GENERATE(0U, 100U)] ^= 1;
  reopen();
  CHECK((state().next > 30 && state().next < 60));
  CHECK(queue->newest(kLiveLane)->header().number == state().next - 1);
}

TEST_CASE_METHOD(SmallQueue, "a lane goes on in a new segment when its last one is deleted") {
  append(3);
  disk.remove("/q/live");
  queue->tidy();
  append(1);
  reopen();
  CHECK(live.is_held_by(*queue, 3));
}

TEST_CASE_METHOD(SmallQueue, "a start on a full disk works") {
  append(60);
  disk.capacity = 1;
  reopen();
  queue->notes().store("children", "abc");
  queue->trimmer().trim(kLiveLane, 50);
  queue->tidy();
  CHECK_NOTHROW(queue->throw_if_failed());
  CHECK(state().first > 30);
}

TEST_CASE_METHOD(SmallQueue, "a full lane takes the rest of a transaction that its role waits for") {
  const Part part = GENERATE(Part::Whole, Part::Middle);
  live = FrameMaker(key, {.epoch = 7, .part = part});
  append(60);
  queue->room().set_limits({.limit = 5000, .has_role = true});
  CHECK(queue->has_room(kLiveLane) == (part == Part::Middle));
  CHECK(queue->has_room(9));
  queue->room().set_limits({.limit = 5000, .ceiling = 6000, .has_role = true});
  CHECK_FALSE(queue->has_room(kLiveLane));
  const uint64_t activity = queue->signals().activity();
  queue->room().set_limits({});
  CHECK(queue->signals().activity() != activity);
}

TEST_CASE_METHOD(SmallQueue, "open early transactions lift the limit only if they are what fills the lane") {
  const FrameNumber first_piece = GENERATE(0, 50);
  append(60);
  FrameHeader header = header_after(queue->newest(kLiveLane).value());
  header.oldest_open = first_piece;
  header.open_early = {first_piece};
  queue->append(Frame::sign(header, {}, key));
  queue->room().set_limits({.limit = 5000, .has_role = true});
  CHECK(queue->has_room(kLiveLane) == (first_piece == 0));
}

TEST_CASE_METHOD(SmallQueue, "a frame that meets a full disk leaves no trace, and is taken once there is room") {
  is_origin = false;
  const int before = GENERATE(0, 3, 20);
  const size_t bytes = GENERATE(1500U, 20'000U);
  const uint64_t room = GENERATE(0U, 100U, 1900U);
  CAPTURE(before, bytes, room);
  reopen();
  append(before);
  disk.capacity = disk.used_bytes() + room;
  const uint64_t generation = queue->signals().intake().generation;
  FrameMaker refused = live;
  while (queue->receive(refused.next(bytes), generation) == DiskQueue::Receipt::Taken) live = refused;
  CHECK_THAT(queue->refusals().latest, Contains("No space"));
  queue->sync_live();
  queue->tidy();
  CHECK_NOTHROW(queue->throw_if_failed());

  disk.capacity = UINT64_MAX;
  if (GENERATE(false, true)) reopen();
  CHECK(queue->receive(live.next(), generation) == DiskQueue::Receipt::Taken);
  CHECK(queue->refusals().latest.empty());
  append(30);
  CHECK(queue->lanes().usage().all <= disk.used_bytes());
  queue.reset();
  std::mt19937 random(1);
  disk.lose_power(random);
  reopen();
  CHECK(live.is_held_by(*queue));
}

TEST_CASE_METHOD(SmallQueue, "an origin's frames wait in memory while the disk is full, and count as unsynced") {
  append(5);
  disk.capacity = disk.used_bytes();
  queue->append(live.next(3000));
  queue->append(live.next(10));
  queue->tidy();
  CHECK_FALSE(queue->has_room(kLiveLane));
  CHECK_FALSE(queue->sync(kLiveLane));
  CHECK(state().next == 5);

  disk.capacity = UINT64_MAX;
  queue->tidy();
  CHECK(queue->has_room(kLiveLane));
  CHECK(queue->sync(kLiveLane));
  CHECK(state().synced == 7);
  reopen();
  CHECK(live.is_held_by(*queue));
}

TEST_CASE_METHOD(SmallQueue, "the role is asked to release frames only if that makes room on the disk") {
  append(100);
  const uint64_t used = queue->lanes().usage().all;
  queue->room().set_limits({.limit = 5000, .has_role = true});
  CHECK_FALSE(queue->waits_for_release(kLiveLane, kNoFrame));
  queue->room().set_limits({.limit = 5000, .ceiling = used / 2, .has_role = true});
  CHECK(queue->waits_for_release(kLiveLane, 90));
  CHECK_FALSE(queue->waits_for_release(kLiveLane, 30));
  queue->release(kLiveLane, 30);
  CHECK_FALSE(queue->waits_for_release(kLiveLane, 90));
}

TEST_CASE_METHOD(SmallQueue, "at the ceiling, loads leave room for changes, and only the oldest and notices go on") {
  append(1);
  FrameMaker oldest = FrameMaker::side_lane(key, 8, {"paris"});
  FrameMaker later = FrameMaker::side_lane(key, 9, {"paris"});
  queue->append(oldest.next());
  for (int i = 0; i < 20; ++i) queue->append(later.next(1000));
  queue->room().set_limits({.limit = 35'000, .ceiling = 40'000});
  CHECK_FALSE(queue->room().is_at_ceiling(kLiveLane));
  CHECK_FALSE(queue->room().is_at_ceiling(8));
  CHECK(queue->room().is_at_ceiling(9));
  CHECK_FALSE(queue->has_room(10));
  CHECK(queue->has_room(notice_lane_from(10)));
}

TEST_CASE_METHOD(SmallQueue, "a failed sync is final") {
  append(1);
  queue->append(live.next());
  disk.syncs_fail = true;
  queue->sync_live();
  disk.syncs_fail = false;
  CHECK_THROWS_WITH(queue->throw_if_failed(), Contains("cannot sync"));
  CHECK_THROWS(queue->sync(kLiveLane));
  CHECK_THROWS(queue->append(live.next()));
  CHECK(state().synced == 1);
}

TEST_CASE_METHOD(SmallQueue, "trimming deletes whole segments, and never the newest frame") {
  append(100);
  const uint64_t full = queue->lanes().usage().all;
  queue->trimmer().trim(kLiveLane, 50);
  queue->tidy();
  CHECK(state().first > 30);
  CHECK(live.is_held_by(*queue, 50));
  queue->trimmer().trim(kLiveLane, 1000);
  queue->tidy();
  CHECK(queue->lanes().usage().all < full / 4);
  reopen();
  CHECK(live.is_held_by(*queue, 99));
}

TEST_CASE_METHOD(SmallQueue, "side lanes end, and a finished one stays finished") {
  FrameMaker load = FrameMaker::side_lane(key, 12, {"paris"});
  FrameMaker other = FrameMaker::side_lane(key, 9, {"rome"});
  queue->append(load.next());
  queue->append(load.last());
  queue->append(other.next());
  CHECK_THROWS(queue->append(load.next()));
  queue->tidy();
  reopen();
  CHECK(queue->side_lanes() == std::vector<LaneId>{9, 12});
  CHECK(queue->state(12)->complete);
  queue->lanes().abandon(9);
  CHECK(queue->state(9)->abandoned);

  queue->lanes().finish(12);
  queue->tidy();
  reopen();
  CHECK(queue->side_lanes() == std::vector<LaneId>{9});
  CHECK(queue->lanes().is_finished(12));
  CHECK_FALSE(queue->lanes().is_finished(10));
}

TEST_CASE_METHOD(SmallQueue, "starting over deletes all lanes and voids frames under way") {
  append(30);
  queue->append(FrameMaker::side_lane(key, 1, {"paris"}).next());
  const uint64_t generation = queue->signals().intake().generation;
  queue->signals().set_gap("lost", generation);
  queue->start_over();
  CHECK(queue->signals().gap().empty());
  CHECK(disk.list("/q").empty());
  CHECK(queue->receive(live.next(), generation) == DiskQueue::Receipt::Outdated);
  CHECK(queue->receive(live.next(), queue->signals().intake().generation) == DiskQueue::Receipt::Taken);
  CHECK(state().first == 31);
}

TEST_CASE_METHOD(SmallQueue, "damaged cursors count as none") {
  queue->notes().store("children", "abc");
  queue->tidy();
  CHECK(queue->notes().load("children") == "abc");
  disk.contents("/q/children").now.back() ^= 1;
  CHECK(queue->notes().load("children").empty());
}

TEST_CASE("an origin's rows wake no other thread when their writer syncs them") {
  MemoryDisk disk;
  int syncs_wanted = 0;
  DiskQueue queue(disk, "/q", {.is_origin = true, .wants_sync_live = [&] { ++syncs_wanted; }});
  const SecretKey key = SecretKey::generate();
  FrameMaker live(key);
  const uint64_t activity = queue.signals().activity();
  queue.append(live.next(), SyncedBy::Caller);
  CHECK(syncs_wanted == 0);
  CHECK(queue.sync(kLiveLane));
  CHECK(queue.state(kLiveLane)->synced == live.count());

  const Frame rows = live.next();
  queue.append(rows);
  CHECK(syncs_wanted == 1);
  CHECK(queue.signals().activity() == activity);

  queue.append(Frame::sign(header_after(rows), {{.kind = SectionKind::Control, .bytes = "event"}}, key));
  CHECK(queue.signals().activity() != activity);
}

TEST_CASE("a reader on another thread follows a writer on a real disk") {
  const TempDir folder;
  DiskQueue queue(real_file_system(), folder.path() / "a/b", {.segment_bytes = 100'000, .cache_bytes = 20'000});
  FrameMaker live(SecretKey::generate());
  constexpr FrameNumber kFrames = 500;
  std::jthread writer([&] {
    for (FrameNumber i = 0; i < kFrames; ++i) {
      queue.append(live.next(i % 50 == 0 ? 40'000 : 500));
      if (i % 100 == 0) queue.sync(kLiveLane);
    }
  });
  const auto reader = queue.read(kLiveLane, 0);
  for (FrameNumber expected = 0; expected < kFrames;) {
    const uint64_t seen = queue.signals().activity();
    if (const std::optional<Frame> frame = reader->next()) {
      REQUIRE(frame->header().number == expected++);
    } else {
      queue.signals().await_activity(seen, std::chrono::hours(1));
    }
  }
}

}  // namespace
}  // namespace fanlog::test
