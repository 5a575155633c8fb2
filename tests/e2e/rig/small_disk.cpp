#include "tests/e2e/rig/small_disk.h"

#include <unistd.h>

#include <fstream>

#include "support/error.h"
#include "tests/harness/poll.h"

namespace fanlog::test {
namespace {

Command holder_of(const std::filesystem::path& place, const std::filesystem::path& link, unsigned mebibytes) {
  std::filesystem::create_directories(place);
  std::filesystem::create_directories(link.parent_path());
  const std::string script = R"(mount -t tmpfs -o "size=$1m,mode=700" small "$2" && ln -s "/proc/$$/root$2" "$3" &&
                                exec sleep infinity)";
  return {.words = {"/usr/bin/unshare", ::geteuid() == 0 ? "-m" : "-rm", "/bin/sh", "-c", script, "sh",
                    std::to_string(mebibytes), place, link}};
}

}  // namespace

SmallDisk::SmallDisk(const Tree& tree, const std::string& node, unsigned mebibytes)
    : folder_(tree.data_of(node)), holder_(holder_of(tree.folder() / (node + ".disk"), folder_, mebibytes)) {
  eventually([&] { return !holder_.running() || std::filesystem::exists(folder_); }, "a small disk to be mounted");
  if (!holder_.running()) throw Error("cannot mount a small disk: {}", holder_.wait().said());
}

void SmallDisk::fill() const {
  std::ofstream filler(folder_ / "filler", std::ios::app);
  const std::string page(4096, 'x');
  while (filler << page << std::flush) continue;
}

}  // namespace fanlog::test
