#include "origin/follow/leveldb_env.h"

#include <cstring>
#include <utility>

#include "support/runtime/disk_full.h"

namespace fanlog {
namespace {

using leveldb::Slice;
using leveldb::Status;

constexpr size_t kWriteBufferBytes = size_t{256} << 10U;

// Turns exceptions into statuses, as LevelDB is built without them.
template <typename Work>
Status attempt(const std::function<bool()>& await_room, const Work& work) {
  for (;;) {
    try {
      work();
      return Status::OK();
    } catch (const DiskFull& full) {
      if (!await_room || !await_room()) return Status::IOError(full.what());
    } catch (const std::exception& failure) {
      return Status::IOError(failure.what());
    }
  }
}

class Input final : public leveldb::SequentialFile, public leveldb::RandomAccessFile {
 public:
  explicit Input(std::unique_ptr<File> file) : file_(std::move(file)) {}

  Status Read(uint64_t offset, size_t count, Slice* result, char* scratch) const override {
    return attempt({}, [&] {
      const std::string bytes = file_->read(offset, count);
      *result = Slice(scratch, bytes.copy(scratch, count));
    });
  }

  Status Read(size_t count, Slice* result, char* scratch) override {
    Status status = Read(offset_, count, result, scratch);
    if (status.ok()) offset_ += result->size();
    return status;
  }

  Status Skip(uint64_t count) override {
    offset_ += count;
    return Status::OK();
  }

 private:
  const std::unique_ptr<File> file_;
  uint64_t offset_ = 0;
};

class Output final : public leveldb::WritableFile {
 public:
  Output(FileSystem& disk, const std::filesystem::path& path, const std::function<bool()>& await_room)
      : disk_(disk), folder_(path.parent_path()), await_room_(await_room), file_(disk.create(path)) {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  // LevelDB drops a full log without closing it, and a later write may be synced only if all before it are.
  ~Output() override { static_cast<void>(sync()); }

  Status Append(const Slice& bytes) override {
    buffer_.append(bytes.data(), bytes.size());
    is_synced_ = false;
    return buffer_.size() < kWriteBufferBytes ? Status::OK() : write();
  }

  // The store needs nothing to outlive its process that it has not synced.
  Status Flush() override { return Status::OK(); }
  Status Sync() override { return sync(); }
  Status Close() override { return sync(); }

 private:
  Status write() {
    Status status = attempt(await_room_, [&] { file_->write(written_, buffer_); });
    if (!status.ok()) return status;
    written_ += buffer_.size();
    buffer_.clear();
    return status;
  }

  Status sync() {
    if (is_synced_) return Status::OK();
    if (Status status = write(); !status.ok()) return status;
    return attempt({}, [&] {
      file_->sync();
      if (!std::exchange(is_name_synced_, true)) disk_.sync_folder(folder_);
      is_synced_ = true;
    });
  }

  FileSystem& disk_;
  const std::filesystem::path folder_;
  const std::function<bool()>& await_room_;
  const std::unique_ptr<File> file_;
  std::string buffer_;
  uint64_t written_ = 0;
  bool is_synced_ = false;
  bool is_name_synced_ = false;
};

// LevelDB takes the objects that these calls hand out, and deletes them.
class DiskEnv final : public leveldb::EnvWrapper {
 public:
  DiskEnv(FileSystem& disk, std::function<bool()> await_room)
      : EnvWrapper(Default()), disk_(disk), await_room_(std::move(await_room)) {}

  Status NewSequentialFile(const std::string& path, leveldb::SequentialFile** result) override {
    return attempt({}, [&] { *result = std::make_unique<Input>(open(path)).release(); });
  }

  Status NewRandomAccessFile(const std::string& path, leveldb::RandomAccessFile** result) override {
    return attempt({}, [&] { *result = std::make_unique<Input>(open(path)).release(); });
  }

  Status NewWritableFile(const std::string& path, leveldb::WritableFile** result) override {
    return attempt(await_room_, [&] { *result = std::make_unique<Output>(disk_, path, await_room_).release(); });
  }

  Status NewAppendableFile(const std::string& path, leveldb::WritableFile** /*result*/) override {
    return Status::NotSupported(path);
  }

  bool FileExists(const std::string& path) override {
    return attempt({}, [&] { open(path); }).ok();
  }

  Status GetChildren(const std::string& folder, std::vector<std::string>* names) override {
    names->clear();
    return attempt({}, [&] {
      for (FolderEntry& entry : disk_.list(folder)) names->push_back(std::move(entry.name));
    });
  }

  Status GetFileSize(const std::string& path, uint64_t* size) override {
    return attempt({}, [&] { *size = open(path)->size(); });
  }

  Status RemoveFile(const std::string& path) override {
    return attempt({}, [&] { disk_.remove(path); });
  }

  Status CreateDir(const std::string& path) override {
    return attempt(await_room_, [&] { disk_.make_folder(path); });
  }

  Status RenameFile(const std::string& from, const std::string& to) override {
    return attempt(await_room_, [&] {
      disk_.rename(from, to);
      disk_.sync_folder(std::filesystem::path(to).parent_path());
    });
  }

  // The node has locked its whole folder.
  Status LockFile(const std::string& /*path*/, leveldb::FileLock** lock) override {
    *lock = nullptr;
    return Status::OK();
  }

  // LevelDB then keeps no log of its own.
  Status NewLogger(const std::string& path, leveldb::Logger** /*result*/) override {
    return Status::NotSupported(path);
  }

 private:
  std::unique_ptr<File> open(const std::string& path) {
    std::unique_ptr<File> file = disk_.open(path);
    if (!file) throw Error("{} is missing", path);
    return file;
  }

  FileSystem& disk_;
  const std::function<bool()> await_room_;
};

}  // namespace

std::unique_ptr<leveldb::Env> make_leveldb_env(FileSystem& disk, std::function<bool()> await_room) {
  return std::make_unique<DiskEnv>(disk, std::move(await_room));
}

}  // namespace fanlog
