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

TEST_CASE("a spool gives back messages that run through several blocks") {
  MemoryDisk disk;
  disk.make_folder("/hq");
  std::vector<std::string> messages;
  for (const size_t size : {0, 5, 262'130, 1, 262'144, 0, 900'000, 524'288, 7}) {
    std::string& message = messages.emplace_back();
    for (size_t i = 0; message.size() < size; ++i) message += std::to_string(i * size);
    message.resize(size);
  }
  Spool spool("/hq", disk);
  for (const std::string& message : messages) spool.append(message);
  for (const std::string& message : messages) CHECK((spool.next() == message));
  CHECK_FALSE(spool.next());
}

}  // namespace
}  // namespace fanlog::test
