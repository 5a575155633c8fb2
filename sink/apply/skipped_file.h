#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "scheme/change.h"
#include "scheme/ids.h"
#include "scheme/rules/shape.h"
#include "support/runtime/file_system.h"

namespace fanlog {

// A transaction that the operator had a sink pass over, as JSON Lines: one change a line.
class SkippedFile {
 public:
  // The file is named after the position, and lies in the subfolder `skipped` of the node's folder.
  SkippedFile(const std::filesystem::path& node_folder, const Position& position);

  void add(const TableView& view, const Change& change);
  // Returns when the file survives a power cut.
  void finish();

  const std::filesystem::path& path() const { return path_; }

 private:
  void write_buffer();

  std::filesystem::path path_;
  std::unique_ptr<File> file_;
  uint64_t written_ = 0;
  std::string buffer_;
};

}  // namespace fanlog
