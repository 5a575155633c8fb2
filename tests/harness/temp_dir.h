#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace fanlog::test {

// A new empty folder, removed with all that it holds. With FANLOG_KEEP set, that of a failed test stays.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// Both throw if the file cannot be opened.
std::string contents_of(const std::filesystem::path& file);
void put_contents(const std::filesystem::path& file, std::string_view contents);

// The last lines of a log, or nothing if there is no such file.
std::string tail_of(const std::filesystem::path& file, size_t lines);

}  // namespace fanlog::test
