#include "tests/e2e/rig/fillable_disk.h"

#include <sys/mount.h>

#include <fstream>
#include <string>

#include "support/error.h"

namespace fanlog::test {

FillableDisk::FillableDisk(std::filesystem::path folder) : folder_(std::move(folder)) {
  std::filesystem::create_directories(folder_);
  if (::mount("tmpfs", folder_.c_str(), "tmpfs", 0, "size=512m,mode=700") != 0) {
    throw_errno("this test needs root, as it mounts a disk that can be filled on " + folder_.string());
  }
}

FillableDisk::~FillableDisk() { ::umount2(folder_.c_str(), MNT_DETACH); }

void FillableDisk::fill() const {
  const std::string block(size_t{1} << 20U, 'x');
  std::ofstream ballast(folder_ / "ballast", std::ios::app | std::ios::binary);
  while (ballast << block) {
  }
}

void FillableDisk::make_room() const { std::filesystem::remove(folder_ / "ballast"); }

}  // namespace fanlog::test
