#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>

#include "scheme/change.h"
#include "scheme/ids.h"
#include "scheme/rules/shape.h"

namespace fanlog {

// A transaction that the operator had a sink pass over, as JSON Lines: one change a line.
class SkippedFile {
 public:
  // In the subfolder `skipped` of the node's folder, named after the position.
  SkippedFile(const std::filesystem::path& node_folder, const Position& position);

  void add(const TableView& view, const Change& change);
  // Returns when the file survives a power cut.
  void finish();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace fanlog
