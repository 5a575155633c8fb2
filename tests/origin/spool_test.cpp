#include "origin/stream/spool.h"

#include <catch2/catch.hpp>

#include "relay/queue/disk_reserve.h"
#include "tests/simulation/fakes/memory_disk.h"

namespace fanlog::test {
namespace {

TEST_CASE("a spool gives up before it leaves the queue short of disk") {
  MemoryDisk disk;
  disk.capacity = uint64_t{16} << 20U;
  disk.make_folder("/hq");
  const std::string message(300'000, 'x');
  Spool spool("/hq", disk);
  spool.append(message);

  disk.create("/hq/other")->write(0, std::string(disk.capacity - disk_reserve(*disk.space("/hq")) - 100'000, 'o'));
  CHECK_THROWS_AS(spool.append(message), SpoolFull);
}

}  // namespace
}  // namespace fanlog::test
