#pragma once

#include <filesystem>
#include <string>

#include "origin/stream/checkpoint.h"

namespace fanlog {

// Keeps room on the disk for an origin's next checkpoints, as a file of zeros. No frame may be deleted before its
// events are in a checkpoint, so a disk that had no room for one would stay full.
class CheckpointRoom {
 public:
  explicit CheckpointRoom(const std::filesystem::path& checkpoint, FileSystem& disk = runtime().disk());

  // As `save_checkpoint`, but it gives the room up if the disk has no other.
  std::string save(const std::filesystem::path& path, const StreamScheme& scheme, const Position& position);
  // Takes as much of the missing room as the disk has. It costs nothing if none is missing.
  void take_back();

 private:
  FileSystem& disk_;
  std::filesystem::path path_;
  uint64_t wanted_ = 0;
  uint64_t held_ = 0;
};

}  // namespace fanlog
