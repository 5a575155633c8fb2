#pragma once

#include <filesystem>
#include <string>

#include "tests/harness/process.h"
#include "tests/harness/tree.h"

namespace fanlog::test {

// Puts a node's folder on a file system of its own, before the node first starts.
//
// That is a tmpfs in the mount namespace of a process which only holds it, and the folder is a link into that process's
// root. So nothing stays mounted after a test that is killed, and a user who may make namespaces needs no root.
class SmallDisk {
 public:
  SmallDisk(const Tree& tree, const std::string& node, unsigned mebibytes);

  // Takes all free space, as another program might, and gives it back.
  void fill() const;
  void free() const { std::filesystem::remove(folder_ / "filler"); }

 private:
  const std::filesystem::path folder_;
  const Process holder_;
};

}  // namespace fanlog::test
