#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "support/error.h"
#include "support/runtime/file_system.h"
#include "support/runtime/runtime.h"

namespace fanlog {

// The disk has no room for more of a spool.
class SpoolFull : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

// Messages that are written once and then read once, in order. Beyond a little memory they lie in a file without a
// name, which is never synced and goes with this object or the process.
class Spool {
 public:
  explicit Spool(std::filesystem::path folder, FileSystem& disk = runtime().disk())
      : folder_(std::move(folder)), disk_(&disk) {}

  void append(std::string_view message);
  // Valid until the next call. Nothing may be appended after the first.
  std::optional<std::string_view> next();

 private:
  void write_block();
  bool read_block();

  std::filesystem::path folder_;
  FileSystem* disk_;
  std::unique_ptr<File> file_;
  uint64_t written_ = 0;
  uint64_t read_ = 0;
  std::string unwritten_;
  std::string block_;
  size_t taken_ = 0;
  // The last message, if it lay in several blocks.
  std::string joined_;
};

}  // namespace fanlog
