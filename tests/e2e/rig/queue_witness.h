#pragma once

#include <filesystem>
#include <string>

#include "tests/e2e/rig/workload.h"
#include "tests/harness/temp_dir.h"

namespace fanlog::test {

// Keeps the files of a node's folder, by hard links, after the node has deleted them. A file that lives for less than a
// few milliseconds may escape it.
class QueueWitness {
 public:
  explicit QueueWitness(std::filesystem::path node_folder);

  // The bytes of every file that it has seen.
  std::string files() const;
  // The unpacked sections of every frame in those files, in the live lane or else in all others.
  std::string sections(bool of_live_lane) const;

 private:
  void link_new_files() const;

  std::filesystem::path node_folder_;
  TempDir kept_;
  Repeater repeater_;
};

// The bytes of every file at or below `path`.
std::string bytes_below(const std::filesystem::path& path);

}  // namespace fanlog::test
