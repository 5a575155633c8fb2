#pragma once

#include <algorithm>
#include <map>
#include <random>

#include "support/error.h"
#include "support/file_system.h"

namespace fanlog::test {

// A disk in memory that can lose power. For one thread.
class MemoryDisk final : public FileSystem {
 public:
  struct Contents {
    std::string now;
    std::string synced;
  };

  std::unique_ptr<File> open(const Path& path) override {
    const auto found = files_.find(path);
    return found == files_.end() ? nullptr : std::make_unique<Handle>(*this, found->second);
  }

  std::unique_ptr<File> create(const Path& path) override {
    files_[path] = std::make_shared<Contents>();
    return open(path);
  }

  void rename(const Path& from, const Path& to) override {
    for (const auto& [path, contents] : Files(files_)) {
      if (!is_within(path, from)) continue;
      files_.erase(path);
      files_[to.native() + path.native().substr(from.native().size())] = contents;
    }
  }

  void remove(const Path& path) override {
    std::erase_if(files_, [&](const auto& file) { return is_within(file.first, path); });
  }

  // A folder is there as long as it holds a file.
  void make_folder(const Path& /*path*/) override {}

  std::vector<FolderEntry> list(const Path& folder) override {
    std::vector<FolderEntry> entries;
    for (const auto& [path, contents] : files_) {
      if (!is_within(path, folder)) continue;
      const std::string name = *path.lexically_relative(folder).begin();
      if (entries.empty() || entries.back().name != name) entries.push_back({name, contents->now.size()});
    }
    return entries;
  }

  void sync_folder(const Path& folder) override {
    // The files of a subfolder that was renamed go with it.
    std::erase_if(synced_files_, [&](const auto& file) {
      const Path parent = file.first.parent_path();
      return parent == folder || (parent.parent_path() == folder && list(parent).empty());
    });
    for (const auto& [path, contents] : files_) {
      if (path.parent_path() == folder) synced_files_[path] = contents;
    }
  }

  std::optional<DiskSpace> space(const Path& /*folder*/) override {
    if (capacity == 0) return std::nullopt;
    return DiskSpace{capacity, capacity - std::min(capacity, used())};
  }

  uint64_t used() const {
    uint64_t bytes = 0;
    for (const auto& [path, contents] : files_) bytes += contents->now.size();
    return bytes;
  }

  // Keeps or loses each unsynced name and sector on its own. No file may be open.
  void lose_power(std::mt19937& random) {
    for (const auto& [path, contents] : files_) {
      if (random() % 2 == 0) synced_files_[path] = contents;
    }
    files_ = synced_files_;
    for (const auto& [path, contents] : files_) tear(*contents, random);
  }

  Contents& contents(const Path& path) { return *files_.at(path); }

  // 0 for a disk with no end.
  uint64_t capacity = 0;
  bool syncs_fail = false;
  uint64_t bytes_read = 0;

 private:
  using Files = std::map<Path, std::shared_ptr<Contents>>;

  class Handle final : public File {
   public:
    Handle(MemoryDisk& disk, std::shared_ptr<Contents> contents) : disk_(disk), contents_(std::move(contents)) {}

    uint64_t size() const override { return contents_->now.size(); }
    std::string read(uint64_t offset, size_t count) const override {
      std::string bytes = contents_->now.substr(std::min(offset, size()), count);
      disk_.bytes_read += bytes.size();
      return bytes;
    }
    void write(uint64_t offset, std::string_view bytes) override {
      if (disk_.capacity != 0 && offset + bytes.size() > size() &&
          disk_.used() + offset + bytes.size() - size() > disk_.capacity) {
        throw Error("no space left");
      }
      truncate(std::max(size(), offset + bytes.size()));
      contents_->now.replace(offset, bytes.size(), bytes);
    }
    void truncate(uint64_t bytes) override { contents_->now.resize(bytes); }
    void sync() override {
      if (disk_.syncs_fail) throw Error("cannot sync");
      contents_->synced = contents_->now;
    }
    bool try_lock() override { return true; }

   private:
    MemoryDisk& disk_;
    std::shared_ptr<Contents> contents_;
  };

  static bool is_within(const Path& path, const Path& top) {
    return path.native() == top.native() || path.native().starts_with(top.native() + "/");
  }

  static void tear(Contents& contents, std::mt19937& random) {
    constexpr size_t kSector = 512;
    if (random() % 4 != 0) contents.synced.resize(contents.now.size());
    const size_t size = std::min(contents.synced.size(), contents.now.size());
    for (size_t at = 0; at < size; at += kSector) {
      const size_t count = std::min(kSector, size - at);
      if (random() % 8 != 0) contents.synced.replace(at, count, contents.now, at, count);
    }
    contents.now = contents.synced;
  }

  Files files_;
  Files synced_files_;
};

}  // namespace fanlog::test
