#include "origin/stream/checkpoint.h"

#include <catch2/catch.hpp>

#include "origin/stream/checkpoint_room.h"
#include "origin/stream/lane_writer.h"
#include "support/runtime/disk_full.h"
#include "tests/harness/temp_dir.h"
#include "tests/simulation/fakes/cluster.h"
#include "topology/document.h"

namespace fanlog::test {
namespace {

constexpr unsigned kSeeds = 40;

// For how many seeds a power cut brings the older of two checkpoints back, though the newer one was saved.
unsigned lost_checkpoints(bool syncs_folder) {
  unsigned lost = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 random(seed);
    MemoryDisk disk;
    disk.make_folder("/hq");
    const std::filesystem::path path = checkpoint_in("/hq");
    save_checkpoint(path, {}, {1, 10}, disk);
    disk.skips_sync = [&](const std::filesystem::path& synced) { return !syncs_folder && synced == "/hq"; };
    const std::string newer = save_checkpoint(path, {}, {1, 20}, disk);
    disk.lose_power(random);
    if (disk.read_file(path) != newer) ++lost;
  }
  return lost;
}

TEST_CASE("a checkpoint survives a power cut, as the frames before it are deleted next") {
  CHECK(lost_checkpoints(true) == 0);
  CHECK(lost_checkpoints(false) > 0);
}

TEST_CASE("a checkpoint can be saved on a full disk, again and again, and after a restart") {
  MemoryDisk disk;
  disk.make_folder("/hq");
  const std::filesystem::path path = checkpoint_in("/hq");
  save_checkpoint(path, {}, {1, 10}, disk);
  CheckpointRoom(path, disk).take_back();
  disk.capacity = disk.used_bytes();
  CheckpointRoom room(path, disk);
  for (const FrameNumber frame : {FrameNumber(20), FrameNumber(30)}) {
    REQUIRE_THROWS_AS(save_checkpoint(path, {}, {1, frame}, disk), DiskFull);
    const std::string saved = room.save(path, {}, {1, frame});
    CHECK(disk.read_file(path) == saved);
    room.take_back();
  }
}

TEST_CASE("a checkpoint within a transaction counts only if that commits, though its events are deleted") {
  const std::string ending = GENERATE("commit", "abort", "crash");
  CAPTURE(ending);
  const TempDir folder;
  const std::filesystem::path path = checkpoint_in(folder.path());
  DiskQueue queue(real_file_system(), folder.path() / "queue", {});
  LaneWriter lane({.epoch = 7},
                  {.key = [] { return Cluster::key("hq"); }, .take = [&](const Frame& frame) { queue.append(frame); }});
  Topology topology = Cluster().file.topology;
  topology.version = 1;
  StreamScheme scheme{.source_identity = "before", .document = sign_topology(topology, Cluster::key("hq"))};
  save_checkpoint(path, scheme, {7, lane.mark() + 1});

  const EpochStart change{.source_identity = "changed"};
  lane.begin({});
  lane.put_event(change, {});
  scheme.apply(change);
  const FrameNumber middle = lane.next_frame();
  save_checkpoint(uncommitted_checkpoint_of(path), scheme, {7, middle});
  lane.put_event(SchemeChange{.stale = {5}}, {});
  if (ending == "commit") lane.commit({});
  if (ending == "abort") lane.abort();

  const StreamScheme recovered = recover_scheme(path, queue, middle);
  CHECK(recovered.source_identity == (ending == "commit" ? "changed" : "before"));
  CHECK(recovered.stale.contains(5) == (ending == "commit"));
}

TEST_CASE("a shared file is replaced with its permissions, and leaves no draft") {
  const TempDir folder;
  const std::filesystem::path path = folder.path() / "topology.new";
  real_file_system().replace_file(path, "old");
  CHECK(std::filesystem::status(path).permissions() == std::filesystem::perms{0600});
  real_file_system().replace_file(path, "new", std::filesystem::perms{0644});
  CHECK(std::filesystem::status(path).permissions() == std::filesystem::perms{0644});
  CHECK(real_file_system().read_file(path) == "new");
  CHECK(real_file_system().list(folder.path()).size() == 1);
}

}  // namespace
}  // namespace fanlog::test
