#include "origin/stream/checkpoint_room.h"

#include "support/runtime/disk_full.h"

namespace fanlog {
namespace {

// A transaction with DDL needs a checkpoint for each of its outcomes, and a scheme may grow.
constexpr uint64_t kCheckpointsOfRoom = 2;

uint64_t size_or_zero(FileSystem& disk, const std::filesystem::path& path) {
  const std::unique_ptr<File> file = disk.open(path);
  return file ? file->size() : 0;
}

}  // namespace

CheckpointRoom::CheckpointRoom(const std::filesystem::path& checkpoint, FileSystem& disk)
    : disk_(disk),
      path_(checkpoint.native() + ".room"),
      wanted_(kCheckpointsOfRoom * size_or_zero(disk, checkpoint)),
      held_(size_or_zero(disk, path_)) {}

std::string CheckpointRoom::save(const std::filesystem::path& path, const StreamScheme& scheme,
                                 const Position& position) {
  std::string bytes;
  try {
    bytes = save_checkpoint(path, scheme, position, disk_);
  } catch (const DiskFull&) {
    if (held_ == 0) throw;
    disk_.remove(path_);
    held_ = 0;
    bytes = save_checkpoint(path, scheme, position, disk_);
  }
  wanted_ = kCheckpointsOfRoom * bytes.size();
  return bytes;
}

void CheckpointRoom::take_back() {
  if (held_ >= wanted_) return;
  try {
    const std::unique_ptr<File> file = held_ == 0 ? disk_.create(path_) : disk_.open(path_);
    if (file) file->write(held_, std::string(wanted_ - held_, '\0'));
  } catch (const DiskFull&) {
    // The rest is taken once frames have been deleted.
  }
  held_ = size_or_zero(disk_, path_);
}

}  // namespace fanlog
