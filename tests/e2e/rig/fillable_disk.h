#pragma once

#include <filesystem>

namespace fanlog::test {

// A file system of its own in memory, mounted on a folder while this lives. Mounting needs root.
class FillableDisk {
 public:
  explicit FillableDisk(std::filesystem::path folder);
  ~FillableDisk();
  FillableDisk(const FillableDisk&) = delete;
  FillableDisk& operator=(const FillableDisk&) = delete;

  // Takes all room that is free, as another program's file would.
  void fill() const;
  void make_room() const;

 private:
  std::filesystem::path folder_;
};

}  // namespace fanlog::test
